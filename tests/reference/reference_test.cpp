// The reference judges the kernels, so it is checked first: its gradients against central
// differences, and its lengths and resets against sums. Its equations agree with kernels that
// tests/peers holds to other frameworks.
#include <numeric>

#include <gtest/gtest.h>

#include "reference/network.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

double loss(const Example& example, const Data& data) {
  const Results results = reference::forward(example.problem, data, example.masks).results;
  double sum = 0;
  for (const Output output : kForwardOutputs) {
    const Values& values = results[output];
    sum = std::inner_product(values.begin(), values.end(), data[counterpart(output)].begin(), sum);
  }
  return sum;
}

void expect_central_differences(const Example& example, Output gradient) {
  // Less than the distance that float examples keep from kinks.
  constexpr double kStep = 1e-6;
  // The rounding of the loss, divided by the step.
  constexpr double kTolerance = 1e-8;
  Data data = example.data;
  Values& values = data[counterpart(gradient)];
  const Values& expected = example.expected[gradient];
  for (std::size_t index = 0; index < values.size(); ++index) {
    const double centre = values[index];
    values[index] = centre + kStep;
    const double above = loss(example, data);
    values[index] = centre - kStep;
    const double below = loss(example, data);
    values[index] = centre;
    ASSERT_NEAR(expected.empty() ? 0 : expected[index], (above - below) / (2 * kStep), kTolerance)
        << example.problem << ": " << name(gradient) << '[' << index << ']';
  }
}

TEST(Reference, GradientsMatchCentralDifferences) {
  for (const Cell cell : kCells) {
    for (const Direction direction : kDirections) {
      for (const Index layers : {1, 3}) {
        const Case problem = make_case(cell, {4, 2, 2, 3, layers, direction});
        const Example example = make_example(problem, Scalar::kFloat);
        for (const Output gradient : kGradients) expect_central_differences(example, gradient);
      }
    }
  }
}

TEST(Reference, GradientsMatchCentralDifferencesWithEachOption) {
  for (const Cell cell : kCells) {
    const Case plain = make_case(cell, {3, 2, 2, 3, 1, Direction::kBidirectional});
    for (const auto variants : {with_each_option, with_each_activation}) {
      for (const Case& problem : variants(plain)) {
        const Example example = well_conditioned_example(problem, Scalar::kFloat);
        for (const Output gradient : kGradients) expect_central_differences(example, gradient);
      }
    }
  }
}

TEST(Reference, GradientsMatchCentralDifferencesWithRandomOptions) {
  Dice dice(1);
  for (int checked = 0; checked < 100;) {
    const auto example =
        try_example(random_case(dice.pick(kCells), {4, 3, 2, 3, 3}, dice), Scalar::kFloat);
    if (!example) continue;
    for (const Output gradient : kGradients) expect_central_differences(*example, gradient);
    ++checked;
  }
}

TEST(Reference, RunningSumsStopAtALengthAndRestartAtAReset) {
  Data data;
  data[kParams] = {1, 1, 1, 1, 0, 0, 0, 0};
  data[kX] = {1, 2, 4, 8, 16};
  data[kHx] = {100, 200};
  Case problem = make_case(Cell::kRnnRelu, {5, 1, 1, 1, 1, Direction::kBidirectional});
  problem.lengths = {4};
  problem.resets = {1, 0, 1, 0, 1};
  const Results results = reference::evaluate(problem, data);
  EXPECT_EQ(results[kY], (Values{1, 3, 3, 2, 4, 212, 12, 208, 0, 0}));
  EXPECT_EQ(results[kHy], (Values{12, 3}));
}

}  // namespace
}  // namespace rnnkit::test
