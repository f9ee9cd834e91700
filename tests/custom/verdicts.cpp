#include "custom/verdicts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "custom/bounds.hpp"
#include "custom/unrolled.hpp"

namespace rnnkit::test::dual {
namespace {

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Values random_direction(const Values& gradient, Dice& dice) {
  Values direction(gradient.size());
  for (double& value : direction) value = dice.within(1);
  return direction;
}

/// Calls slope(direction) for each input that has a gradient among the results, moving only that.
template <class Slope>
testing::AssertionResult gradients_match(const Results& results, double tolerance, Dice& dice,
                                         const Slope& slope) {
  for (Input input = kParams; input < kDy; input = nth(input, 1)) {
    const Values& grad = results[counterpart(input)];
    if (grad.empty()) continue;
    Data direction;
    direction[input] = random_direction(grad, dice);
    const double actual = dot(grad, direction[input]), expected = slope(direction);
    if (std::abs(actual - expected) <= tolerance * std::max(std::sqrt(dot(grad, grad)), 1.0))
      continue;
    return testing::AssertionFailure()
           << "along a direction, d" << name(input) << " is " << actual << ", not " << expected;
  }
  return testing::AssertionSuccess();
}

/// For a half, its parameters are exact in that.
Example random_data_for(Precision precision, const Case& problem, Dice& dice) {
  Example example = random_data(problem, dice);
  if (precision != Precision::kFloat16 && precision != Precision::kBFloat16) return example;
  for (double& value : example.data[kParams])
    value = rounded_to(precision, static_cast<float>(value));
  return example;
}

/// What is expected is from training, so under dropout it does not serve for inference.
void expect_within_bounds(Example example, const Options& options, const Results& results) {
  if (options.pass < Pass::kForwardTraining && example.problem.batch.dropout.rate > 0) {
    example.problem.batch.dropout = {};
    example.expected = unroll(example.problem, example.data).values;
  }
  EXPECT_TRUE(is_within_bounds(example, options.precision, results))
      << example.problem << ", " << options;
}

/// Compares the expected outputs, and all the gradients at once along one random direction.
void expect_equations_in_one_pass(const Example& example, Dice& dice) {
  Data direction;
  double slope = 0, squares = 1;
  for (Input input = kParams; input < kDy; input = nth(input, 1)) {
    const Values& grad = example.expected[counterpart(input)];
    slope += dot(grad, direction[input] = random_direction(grad, dice));
    squares += dot(grad, grad);
  }
  const Unrolled unrolled = unroll(example.problem, example.data, direction);
  EXPECT_TRUE(is_near(example.expected, unrolled.values, 1e-9));
  EXPECT_NEAR(slope, loss_of(unrolled.slopes, example.data), 1e-9 * std::sqrt(squares));
}

}  // namespace

Example random_data(Case problem, Dice& dice) {
  problem.seed = static_cast<unsigned>(dice.bits());
  return example_without_reference(problem, Scalar::kFloat);
}

Results computed(const Example& example, const Options& options) {
  Results results = run(example, options);
  for (const Output output : kOutputs) {
    if (!example.problem.computes(output)) results[output].clear();
  }
  return results;
}

testing::AssertionResult matches_equations(const Example& example, const Results& results,
                                           double tolerance, Dice& dice) {
  if (auto verdict = is_near(results, unroll(example.problem, example.data).values, tolerance);
      !verdict)
    return verdict;
  return gradients_match(results, tolerance, dice, [&](const Data& direction) {
    return loss_of(unroll(example.problem, example.data, direction).slopes, example.data);
  });
}

testing::AssertionResult matches_differences(const Example& example, Dice& dice,
                                             bool with_side_inputs) {
  constexpr double kStep = 1e-7;
  Results results = computed(example, {kInDouble});
  if (!with_side_inputs) std::fill(results.begin() + counterpart(kSide), results.end(), Values());
  return gradients_match(results, 1e-5, dice, [&](const Data& direction) {
    double difference = 0;
    for (const double sign : {1, -1}) {
      Example moved = example;
      for (const Input input : example.problem.inputs()) {
        for (std::size_t index = 0; index < direction[input].size(); ++index)
          moved.data[input][index] += sign * kStep * direction[input][index];
      }
      difference +=
          sign * loss_of(computed(moved, {kInDouble, Pass::kForwardTraining}), example.data);
    }
    return difference / (2 * kStep);
  });
}

void expect_right_in_every_way(const Case& problem, Dice& dice) {
  const Precision narrow =
      dice.pick(std::array{Precision::kFloat16, Precision::kBFloat16, Precision::kInt8,
                           Precision::kInt16, Precision::kInt16});
  Example example = random_data_for(narrow, problem, dice);
  example = with_expected(example, computed(example, {kInDouble}));
  ASSERT_TRUE(matches_equations(example, example.expected, 1e-9, dice)) << example.problem;
  Output wanted = kY;
  while (!is_gradient(wanted) || !problem.computes(wanted)) wanted = dice.pick(problem.outputs());
  EXPECT_TRUE(matches_reference(
      example, Options{kInDouble}.with_gradients(GradReq::kNull).with(wanted, GradReq::kAddTo)));
  EXPECT_TRUE(is_near(run(example, {{Isa::kPortable, Scalar::kDouble}}), example.expected, 1e-9))
      << " with portable code";

  const Pass narrow_pass = narrow == Precision::kInt16 ? Pass::kBackward : Pass::kInference;
  for (const Options& options :
       {Options{kInDouble}, Options{}, Options{}.in(narrow).with(narrow_pass)}) {
    const Results first = run(example, options);
    if (options.target.scalar == Scalar::kFloat) expect_within_bounds(example, options, first);
    for (int turn = 0; turn < 2; ++turn) {
      Example changed = example;
      Options other = any_other_way(changed.problem, options, dice);
      // Int8 has other bits with VNNI than without.
      if (dice.one_in(2) && supported(Isa::kAvx2) && options.precision != Precision::kInt8)
        other.target.isa = Isa::kAvx2;
      EXPECT_TRUE(same_bits(run(changed, other), first)) << changed.problem << ", " << other;
    }
  }
}

void expect_right_under_guard_pages(const Case& problem, Dice& dice) {
  const auto precision = static_cast<Precision>(dice.between(0, 4));
  Example example = random_data_for(precision, problem, dice);
  const Isa drawn = dice.pick(std::array{Isa::kPortable, Isa::kAvx2, Isa::kBest});
  const Isa isa = supported(drawn) ? drawn : Isa::kBest;
  const auto guarded = [&](const Options& like) {
    Options options = any_other_way(example.problem, like, dice);
    options.guard = dice.one_in(3) ? Guard::kFront : Guard::kBack;
    if (!dice.one_in(4)) options.runtime = {};  // Starting threads takes longer than most cases.
    return options;
  };
  const Options exact = guarded({{isa, Scalar::kDouble}}).with(Pass::kBackward);
  SCOPED_TRACE(testing::Message() << example.problem << ", " << exact);
  example.expected = computed(example, exact);
  expect_equations_in_one_pass(example, dice);

  const Options first = guarded(Options{{isa}}.in(precision));
  const Results results = run(example, first);
  expect_within_bounds(example, first, results);
  const Options second = guarded(first);
  const Results other = run(example, second);
  EXPECT_TRUE(first.pass <= second.pass ? same_bits(results, other) : same_bits(other, results))
      << first << " and " << example.problem << ", " << second;
}

}  // namespace rnnkit::test::dual
