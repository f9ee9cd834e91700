// Calls with a KernelSet have the bits of those without, and refuse by name what the set lacks.
#include "kernel_sets/sets.hpp"

namespace rnnkit::test {
namespace {

TEST(KernelSets, TrainWithTheBitsOfTheirBestInstructionSet) {
  Gru gru;
  EXPECT_EQ(gru.gradient<Int16Gru>(Isa::kBest), gradient_with_every_kernel(gru, Isa::kPortable));
}

TEST(KernelSets, RefuseAnotherCellOrPrecisionAndWriteNothing) {
  const auto expect = [](Cell cell, Precision precision, const char* message) {
    Gru gru;
    gru.config.cell = cell;
    gru.config.precision = precision;
    const Status status = forward_inference<float, Int16Gru>(gru.config, gru.batch, gru.weights,
                                                             {gru.x}, {gru.y}, gru.workspace);
    EXPECT_EQ(status.code(), Code::kUnsupported);
    EXPECT_STREQ(status.message(), message);
    EXPECT_EQ(gru.y, Floats(gru.y.size()));
    EXPECT_STREQ((check<float, Int16Gru>(gru.config, gru.batch, Pass::kInference).message()),
                 message);
    EXPECT_EQ((prepacked_bytes<float, Int16Gru>(gru.config)), 0U);
  };
  expect(Cell::kLstm, Precision::kInt16, "cell lstm is not in the KernelSet");
  expect(Cell::kGru, Precision::kFull, "precision full is not in the KernelSet");
}

TEST(KernelSets, TakeWeightsThatAnotherPackedOnlyInTheirPrecisions) {
  Gru gru;
  const auto run_packed = [&](Precision precision) {
    const Bytes packed = pack_with_every_kernel(gru, precision);
    return forward_prepacked<float, Int16Gru>(gru.config, gru.batch, packed, {gru.x}, {gru.y},
                                              gru.workspace);
  };
  EXPECT_STREQ(run_packed(Precision::kInt8).message(), "precision int8 is not in the KernelSet");
  EXPECT_STREQ(run_packed(Precision::kInt16).message(), "");
}

}  // namespace
}  // namespace rnnkit::test
