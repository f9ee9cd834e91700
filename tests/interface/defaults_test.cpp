// What an instruction set or a view means when the caller does not say.
#include <cstddef>
#include <vector>

#include <gtest/gtest.h>

#include "support/call.hpp"

namespace rnnkit::test {
namespace {

TEST(Interface, BestIsTheWidestSupportedInstructionSet) {
  EXPECT_TRUE(supported(Isa::kBest));
  EXPECT_TRUE(supported(Isa::kPortable));
  EXPECT_EQ(best_isa(), targets_under_test().back().isa);
}

TEST(DenseViews, DoNotReadTheirStrides) {
  const Config model{Cell::kRnnRelu, 1, 1, 1, Direction::kBidirectional};
  constexpr Batch kBatch{1, 1};
  const std::vector<float> weights(param_count(model), 1);
  std::vector<std::byte> workspace(workspace_bytes<float>(model, kBatch, Pass::kInference));
  const float x = 1;
  std::vector<float> y(3);
  Sequence<float> view(y.data());
  view.direction_stride = 2;
  ASSERT_TRUE(forward_inference<float>(model, kBatch, weights, {&x}, {view}, workspace).ok());
  EXPECT_EQ(y, (std::vector<float>{3, 3, 0}));
}

}  // namespace
}  // namespace rnnkit::test
