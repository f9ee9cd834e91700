// Cases that take too long, or too much memory, for the quick form.
#include <algorithm>
#include <vector>

#include <gmock/gmock.h>
#include <rnnkit/openmp.hpp>

#include "reference/network.hpp"
#include "support/kernel_test.hpp"
#include "support/probes.hpp"

namespace rnnkit::test {
namespace {

TEST(Activations, AreWithinFiveUlpsOfLongDoubleAtMillionsOfArguments) {
  for (const Target& target : targets_under_test()) expect_accurate_activations(target, 1 << 23);
}

using LongAndWide = CellTest;
RNNKIT_RUN_ON_EVERY_CELL(LongAndWide);

// Of a million ReLUs some are sure to be on the kink, where the gradient has two right values. So
// that cell borrows the tanh cell's data, and only its outputs are compared.
TEST_P(LongAndWide, FloatStaysWithinTolerance) {
  const bool is_relu = GetParam() == Cell::kRnnRelu;
  Example example = make_example(
      make_case(is_relu ? Cell::kRnnTanh : GetParam(), {2000, 2, 512, 512}), Scalar::kFloat);
  if (is_relu) {
    example.problem.config.cell = Cell::kRnnRelu;
    example.expected = reference::forward(example.problem, example.data).results;
  }
  for (const Target& target : float_targets()) {
    EXPECT_TRUE(matches_reference(example, {target, is_relu ? Pass::kInference : Pass::kBackward}));
  }
}

constexpr Shape kPair{600, 2, 8, 128, 4, Direction::kBidirectional};
constexpr Batch kBatch{kPair.seq_length, 720};
constexpr Range kLastPair{kBatch.batch_size - kPair.batch_size, kPair.batch_size};
constexpr Index kAllPairs = kBatch.batch_size / kPair.batch_size;

// The batch repeats a pair of sequences, and only the last pair has a gradient. Every result must
// then be that of the pair alone. This needs 13 GB of memory.
TEST(HugeBuffers, TrainAStackWhoseReserveHoldsOverTwoToThe31Elements) {
  const Example pair =
      make_example(make_case(Cell::kLstm, kPair), Scalar::kFloat, {kHx, kCx, kDhy, kDcy});
  const Results alone = run(pair, {});
  const Case whole{pair.problem.config, kBatch};
  const Config& config = whole.config;

  // Calls visit(index in the batch, index in the pair) for each element of the last `pairs` pairs.
  const auto for_each_element = [&](Input like, Index pairs, const auto& visit) {
    const Index width = kPair.batch_size * whole.width(like);
    for (Index step = 0; step < kBatch.seq_length; ++step) {
      for (Index index = (kAllPairs - pairs) * width; index < kAllPairs * width; ++index) {
        visit(static_cast<std::size_t>(step * kAllPairs * width + index),
              static_cast<std::size_t>(step * width + index % width));
      }
    }
  };
  const auto repeated = [&](Input input, Index pairs) {
    std::vector<float> values(whole.size(input));
    for_each_element(input, pairs, [&](std::size_t index, std::size_t in_pair) {
      values[index] = static_cast<float>(pair.data[input][in_pair]);
    });
    return values;
  };
  const std::vector<float> params(pair.data[kParams].begin(), pair.data[kParams].end());
  const std::vector<float> x = repeated(kX, kAllPairs);
  const std::vector<float> dy = repeated(kDy, 1);
  std::vector<float> y(whole.size(kY));
  std::vector<float> dx(whole.size(kDx));
  std::vector<float> dparams(params.size());
  Memory reserve(reserve_bytes<float>(config, kBatch));
  Memory workspace(std::max(workspace_bytes<float>(config, kBatch, Pass::kForwardTraining),
                            workspace_bytes<float>(config, kBatch, Pass::kBackward)));
  ASSERT_GT(reserve.size() / sizeof(float), std::size_t{1} << 31);

  Arguments<float> arguments{config, kBatch, params, {x.data()}, {y.data()}, {dy.data()}};
  arguments.input_grads.dx = {dx.data(), GradReq::kWrite};
  arguments.param_grads = {dparams.data(), dparams.size(), GradReq::kWrite};
  arguments.runtime.executor = openmp();
  arguments.workspace = {workspace.data(), workspace.size()};
  arguments.reserve = {reserve.data(), reserve.size()};
  for (const Entry entry : {Entry::kTraining, Entry::kBackward}) {
    const Status status = invoke(entry, arguments);
    ASSERT_TRUE(status.ok()) << status.message();
  }

  EXPECT_TRUE(reserve.margins_intact() && workspace.margins_intact());
  Index wrong_outputs = 0;
  for_each_element(kDy, kAllPairs, [&](std::size_t index, std::size_t in_pair) {
    if (y[index] != alone[kY][in_pair]) ++wrong_outputs;
  });
  EXPECT_EQ(wrong_outputs, 0);
  EXPECT_TRUE(same_bits(sequences_of(whole, kX, {dx.begin(), dx.end()}, kLastPair), alone[kDx]));
  EXPECT_THAT(dparams, testing::Pointwise(testing::DoubleNear(allowed_error(pair.expected, kDparams,
                                                                            Scalar::kFloat)),
                                          pair.expected[kDparams]));
}

}  // namespace
}  // namespace rnnkit::test
