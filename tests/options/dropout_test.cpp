// The dropout mask, seen through a probe model, and its place in every cell's training.
#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

#include "support/kernel_test.hpp"
#include "support/probes.hpp"

namespace rnnkit::test {
namespace {

using testing::AnyOf;
using testing::Each;

constexpr Index kMaskSteps = 40;
constexpr Index kMaskSequences = 40;
constexpr Index kMaskUnits = 40;

Values factors(const Dropout& dropout, Index layer = 0, Index steps = kMaskSteps,
               Index sequences = kMaskSequences) {
  Batch batch{steps, sequences};
  batch.dropout = dropout;
  return probe_dropout(batch, layer, kMaskUnits);
}

/// The share of units that both masks keep must be within five standard deviations of `chance`.
void expect_both_keep(const Values& first, const Values& second, double chance) {
  ASSERT_EQ(first.size(), second.size());
  double kept = 0;
  for (std::size_t index = 0; index < first.size(); ++index) {
    kept += first[index] != 0 && second[index] != 0 ? 1 : 0;
  }
  const auto count = static_cast<double>(first.size());
  EXPECT_NEAR(kept / count, chance, 5 * std::sqrt(chance * (1 - chance) / count));
}

TEST(DropoutMask, KeepsTheRightShareAndScalesIt) {
  for (const double rate : {0.01, 0.1, 0.5, 0.75, 0.99}) {
    const Values mask = factors({rate, 7});
    expect_both_keep(mask, mask, 1 - rate);
    EXPECT_THAT(mask, Each(AnyOf(0.0, testing::DoubleEq(1 / (1 - rate)))));
  }
}

TEST(DropoutMask, KeepsAllAtRateZeroAndNoneAtRateOne) {
  EXPECT_THAT(factors({0, 7}), Each(1.0));
  EXPECT_THAT(factors({1, 7}), Each(0.0));
}

TEST(DropoutMask, IsIndependentAcrossLayersAndSeeds) {
  std::vector<Values> masks;
  for (const std::uint64_t seed : {0ULL, 1ULL, 2ULL, 1ULL << 32, 1ULL << 63}) {
    for (const Index layer : {0, 1, 2}) masks.push_back(factors({0.5, seed}, layer));
  }
  for (auto first = masks.begin(); first != masks.end(); ++first) {
    for (auto second = masks.begin(); second != first; ++second)
      expect_both_keep(*first, *second, 0.25);
  }
}

TEST(DropoutMask, IsIndependentAcrossStepsSequencesAndUnits) {
  const Values mask = factors({0.5, 7});
  for (const auto& [outer, extent] : {std::pair{Index{1}, kMaskSteps},
                                      {kMaskSteps, kMaskSequences},
                                      {kMaskSteps * kMaskSequences, kMaskUnits}}) {
    for (const Index lag : {1, 2, 4, 5, 10, 20}) {
      // Disjoint pairs, `lag` apart along the axis.
      const Index blocks = outer * extent / (2 * lag);
      expect_both_keep(slice(mask, blocks, 2, {0, 1}), slice(mask, blocks, 2, {1, 1}), 0.25);
    }
  }
  constexpr Index kFar = Index{1} << 32;
  expect_both_keep(mask, factors({0.5, 7, kFar, 0}), 0.25);
  expect_both_keep(mask, factors({0.5, 7, 0, kFar}), 0.25);
  expect_both_keep(factors({0.5, 7, 1, 0}), factors({0.5, 7, 0, 1}), 0.25);
}

TEST(DropoutMask, OfAPartOfABatchIsThatPartOfTheWhole) {
  constexpr Range kTimes{13, 5};
  constexpr Range kRows{21, 3};
  const Values steps = slice(factors({0.5, 7}, 1), 1, kMaskSteps, kTimes);
  EXPECT_EQ(factors({0.5, 7, kRows.first, kTimes.first}, 1, kTimes.count, kRows.count),
            slice(steps, kTimes.count, kMaskSequences, kRows));
}

class DroppedStacks : public KernelTest {
 protected:
  static Case with_rate(double rate, const Shape& shape) {
    Case problem = make_case(cell(), shape);
    problem.batch.dropout = {rate, 11, 3, 5};
    return problem;
  }
};

RNNKIT_RUN_ON_EVERY_KERNEL(DroppedStacks);

// The masks come from one instruction set, scalar, direction and cell, and must serve all.
TEST_P(DroppedStacks, MatchTheReferenceWithTheSameMask) {
  for (const Direction direction : kDirections) {
    for (const double rate : {0.25, 1.0}) {
      EXPECT_TRUE(matches_reference_in_every_pass(
          example_for(with_rate(rate, {4, 7, 5, 19, 3, direction})), options()));
    }
  }
}

TEST_P(DroppedStacks, ChangeNoBitInInferenceAtRateZeroOrWithOneLayer) {
  const auto expect_no_effect = [](const Case& problem, Pass pass) {
    Example example = example_for(problem);
    const Results dropped = run(example, options().with(pass));
    example.problem.batch.dropout = {};
    EXPECT_TRUE(same_bits(dropped, run(example, options().with(pass)))) << problem;
  };
  expect_no_effect(with_rate(0.5, kSmallStack), Pass::kInference);
  expect_no_effect(with_rate(0.5, kSmallStack), Pass::kPrepacked);
  expect_no_effect(with_rate(0, kSmallStack), Pass::kBackward);
  expect_no_effect(with_rate(0.5, {4, 7, 5, 19}), Pass::kBackward);
}

}  // namespace
}  // namespace rnnkit::test
