// Accuracy where it is easily lost: at huge, tiny, growing and missing values.
#include <cmath>

#include <gmock/gmock.h>

#include "reference/network.hpp"
#include "support/executors.hpp"
#include "support/kernel_test.hpp"
#include "support/probes.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

/// Leaves part of a vector unused on every target, where 0 times infinity gives NaN.
constexpr Index kUnits = 19;
constexpr std::array kExtremes{40.0, 89.0, 3212.0, 1e30, kInfinity};

/// Replaces each value of `param`, in every layer direction, with change(value).
template <class Change>
void change_param(Example& example, Param param, const Change& change) {
  for (const Tensor& tensor : example.problem.tensors()) {
    if (tensor.param == param) change_tensor(example, tensor, change);
  }
}

class ExtremeValues : public KernelTest {
 protected:
  /// ReLU's results would grow with a positive argument, past any absolute tolerance.
  static double sign_for(double value) { return cell() == Cell::kRnnRelu || value < 0 ? -1 : 1; }
};

RNNKIT_RUN_ON_EVERY_KERNEL(ExtremeValues);

TEST_P(ExtremeValues, HugeBiasesSaturateTheirGatesAndNoOthers) {
  Dice dice(1);
  for (const double extreme : kExtremes) {
    Example example = example_of({3, 5, 4, kUnits, 2, Direction::kBidirectional});
    change_param(example, Param::kInputBias,
                 [&](double bias) { return dice.one_in(3) ? sign_for(bias) * extreme : bias; });
    example.expected = reference::evaluate(example.problem, example.data);
    EXPECT_TRUE(matches_reference_in_every_pass(example, options())) << " at " << extreme;
  }
}

TEST_P(ExtremeValues, HugeInputsSaturateEveryGate) {
  for (const double extreme : kExtremes) {
    Example example = example_of({3, 5, 1, kUnits, 2, Direction::kBidirectional});
    const Block first_layer = example.problem.tensors().front().block;
    for (const Tensor& tensor : example.problem.tensors()) {
      if (tensor.block.cols != first_layer.cols || tensor.param != Param::kInputWeight) continue;
      change_tensor(example, tensor, sign_for);
    }
    for (double& x : example.data[kX]) x = -sign_for(x) * extreme;
    example.expected = reference::forward(example.problem, example.data).results;
    for (const Pass pass : kForwardPasses) {
      EXPECT_TRUE(matches_reference(example, options().with(pass))) << " at " << extreme;
    }
  }
}

TEST_P(ExtremeValues, TinyInputsWithoutBiasKeepTheirRelativeAccuracy) {
  constexpr double kTiny = 0x1p-20;  // About 1e-6, and exact.
  Case problem = make_case(cell(), {6, 3, 5, kUnits, 2});
  problem.config.bias = Bias::kNone;
  Example example = make_example(problem, options().target.scalar, {kHx, kCx});
  for (double& x : example.data[kX]) x *= kTiny;
  const Values expected = reference::forward(problem, example.data).results[kY];
  const double bound = tolerance(options().target.scalar).output * largest_magnitude(expected);
  EXPECT_THAT(run(example, options().with(Pass::kInference))[kY],
              testing::Pointwise(testing::DoubleNear(bound), expected));
}

TEST_P(ExtremeValues, NanInOneSequenceOfAStackChangesNoBitOfTheOthers) {
  const Example clean = example_of(kSmallStack);
  const Case& problem = clean.problem;
  const Results expected = run(clean, options());
  ThreadExecutor executor(3);
  for (const Input input : {kX, kHx}) {
    Example example = clean;
    example.data[input].front() = kNan;
    const Results actual = run(example, options().with(eager(executor)));
    EXPECT_THAT(sequences_of(problem, kDy, actual[kY], {0, 1}), testing::Each(testing::IsNan()));
    expect_same_sequences(problem, actual, expected, {1, kSmallStack.batch_size - 1});
  }
}

TEST(CellState, GrowsByExactlyOneAStepForAThousandSteps) {
  constexpr Index kSteps = 1000;
  Example example =
      make_example(make_case(Cell::kLstm, {kSteps, 2, 3, kUnits}), Scalar::kFloat, {kCx});
  change_param(example, Param::kInputBias, [](double /*bias*/) { return 64.0; });
  example.expected = reference::evaluate(example.problem, example.data);
  ASSERT_THAT(example.expected[kCy], testing::Each(kSteps));
  for (const Target& target : targets_under_test()) {
    EXPECT_TRUE(matches_reference_in_every_pass(example, {target}));
  }
}

TEST(Activations, AreWithinFiveUlpsOfLongDouble) {
  for (const Target& target : targets_under_test()) expect_accurate_activations(target, 1 << 18);
}

}  // namespace
}  // namespace rnnkit::test
