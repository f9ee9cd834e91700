// The calls as a user writes them: containers for views, and defaults for all else.
#include <cstddef>
#include <vector>

#include <gmock/gmock.h>

#include "support/call.hpp"
#include "support/compare.hpp"

namespace rnnkit::test {
namespace {

TEST(Interface, TrainsWithContainersAndDefaults) {
  const Example example =
      make_example(make_case(Cell::kGru, {4, 3, 5, 6}), Scalar::kDouble, {kHx, kDhy});
  const Config& config = example.problem.config;
  const Batch& batch = example.problem.batch;
  const Data& data = example.data;
  Values y(example.problem.size(kY));
  Values dx(example.problem.size(kDx));
  std::vector<std::byte> reserve(reserve_bytes<double>(config, batch));
  std::vector<std::byte> workspace(workspace_bytes<double>(config, batch, Pass::kForwardTraining));

  const Status status = forward_training<double>(config, batch, data[kParams], {data[kX].data()},
                                                 {y.data()}, reserve, workspace);
  EXPECT_TRUE(status.ok());
  EXPECT_STREQ(status.message(), "");
  workspace.resize(workspace_bytes<double>(config, batch, Pass::kBackward));
  EXPECT_TRUE(backward<double>(config, batch, data[kParams], data[kX].data(), {data[kDy].data()},
                               {{dx.data(), GradReq::kWrite}}, {}, reserve, workspace)
                  .ok());

  const auto close = testing::DoubleNear(tolerance(Scalar::kDouble).output);
  EXPECT_THAT(y, testing::Pointwise(close, example.expected[kY]));
  EXPECT_THAT(dx, testing::Pointwise(close, example.expected[kDx]));
}

TEST(Interface, BestIsTheWidestSupportedInstructionSet) {
  EXPECT_TRUE(supported(Isa::kBest));
  EXPECT_TRUE(supported(Isa::kPortable));
  EXPECT_EQ(best_isa(), targets_under_test().back().isa);
}

TEST(Interface, RunsOnTheBestInstructionSetByDefault) {
  const Example example = make_example(make_case(Cell::kLstm, {4, 3, 5, 19}), Scalar::kFloat);
  EXPECT_TRUE(same_bits(run(example, {}), run(example, {{best_isa(), Scalar::kFloat}})));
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
