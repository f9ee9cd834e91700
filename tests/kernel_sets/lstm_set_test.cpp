// A Stream with a KernelSet.
#include <rnnkit/stream.hpp>

#include "kernel_sets/sets.hpp"

namespace rnnkit::test {
namespace {

TEST(KernelSets, AStreamHasTheBitsOfEveryKernelAndRefusesTheRest) {
  if (!supported(Isa::kAvx2) && !supported(Isa::kNeon)) GTEST_SKIP();
  Config config{Cell::kLstm, 1, 20};
  std::vector<float> weights(param_count(config)), x = {0.5F, -1, 0.25F}, y(60);
  ASSERT_TRUE(init_params<float>(config, weights, 1).ok());
  Stream<float, WideLstm> stream;
  ASSERT_STREQ(stream.open(config, weights).message(), "");
  stream.process(x.data(), y.data(), 3);
  EXPECT_EQ(y, infer_with_every_kernel(config, weights, x));

  EXPECT_STREQ(stream.open(config, weights, {1, {nullptr, 0, Isa::kPortable}}).message(),
               "isa portable is not in the KernelSet");
  config.precision = Precision::kInt8;
  EXPECT_STREQ(stream.open(config, weights).message(), "precision int8 is not in the KernelSet");
}

TEST(KernelSets, OneWithNothingThatTheCpuHasIsRefused) {
  const Config config{Cell::kLstm, 1, 1};
  Stream<float, KernelSet<Cell::kLstm, Isa::kSimd128>> stream;
  const Status status = stream.open(config, std::vector<float>(param_count(config)));
  EXPECT_EQ(status.code(), Code::kUnsupported);
  EXPECT_STREQ(status.message(),
               "no isa in the KernelSet is supported here: add Isa::kPortable, which always is");
}

}  // namespace
}  // namespace rnnkit::test
