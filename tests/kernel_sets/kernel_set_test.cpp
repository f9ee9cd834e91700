// Calls with a KernelSet have the bits of those without, and refuse by name what the set lacks.
#include <vector>

#include <gtest/gtest.h>

#include "kernel_sets/sets.hpp"

namespace rnnkit::test {

using Floats = std::vector<float>;
using Bytes = std::vector<std::byte>;

Floats infer_with_every_kernel(const Config& config, const Floats& weights, const Floats& x) {
  const Batch batch{static_cast<Index>(x.size()) / config.input_size, 1};
  Floats y(static_cast<std::size_t>(batch.seq_length * config.hidden_size));
  Bytes workspace(workspace_bytes<float>(config, batch, Pass::kInference));
  EXPECT_TRUE(forward_inference<float>(config, batch, weights, {x}, {y}, workspace).ok());
  return y;
}

namespace {

/// Its first product is too small for int16, and its second is not.
struct Gru {
  Gru() {
    config.precision = Precision::kInt16;
    EXPECT_TRUE(init_params<float>(config, weights, 1).ok());
  }

  template <class Set>
  Floats gradient(Isa isa) {
    Floats dw(weights.size());
    const Runtime runtime{nullptr, 0, isa};
    EXPECT_TRUE(
        (forward_training<float, Set>(config, batch, weights, {x}, {y}, reserve, workspace, runtime)
             .ok()));
    EXPECT_TRUE(
        (backward<float, Set>(config, batch, weights, x, {y}, {},
                              {dw.data(), dw.size(), GradReq::kWrite}, reserve, workspace, runtime)
             .ok()));
    return dw;
  }

  Config config{Cell::kGru, 2, 40};
  Batch batch{3, 2};
  Floats weights = Floats(param_count(config)), x = Floats(12, 0.5F), y = Floats(240);
  Bytes reserve = Bytes(1 << 20), workspace = reserve;
};

TEST(KernelSets, TrainWithTheBitsOfTheirBestInstructionSet) {
  Gru gru;
  EXPECT_EQ(gru.gradient<Int16Gru>(Isa::kBest), gru.gradient<KernelSet<>>(Isa::kPortable));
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
    Bytes packed(prepacked_bytes<float>(gru.config, precision));
    EXPECT_TRUE(prepack<float>(gru.config, gru.weights, packed, precision).ok());
    return forward_prepacked<float, Int16Gru>(gru.config, gru.batch, packed, {gru.x}, {gru.y},
                                              gru.workspace);
  };
  EXPECT_STREQ(run_packed(Precision::kInt8).message(), "precision int8 is not in the KernelSet");
  EXPECT_STREQ(run_packed(Precision::kInt16).message(), "");
}

}  // namespace
}  // namespace rnnkit::test
