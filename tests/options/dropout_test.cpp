// What dropout_mask() gives, and that every cell trains with it.
#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

using testing::AnyOf;
using testing::Each;

constexpr Index kMaskSteps = 40;
constexpr Index kMaskSequences = 40;
constexpr Index kMaskUnits = 40;

Case masked_stack(const Dropout& dropout, Index steps = kMaskSteps,
                  Index sequences = kMaskSequences) {
  Case problem =
      make_case(Cell::kGru, {steps, sequences, 3, kMaskUnits / 2, 4, Direction::kBidirectional});
  problem.batch.dropout = dropout;
  return problem;
}

Values factors(const Dropout& dropout, Index layer = 0) {
  return dropout_factors(masked_stack(dropout), layer);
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
  EXPECT_EQ(dropout_factors(
                masked_stack({0.5, 7, kRows.first, kTimes.first}, kTimes.count, kRows.count), 1),
            slice(steps, kTimes.count, kMaskSequences, kRows));
}

TEST(DropoutMask, FollowsTheLayoutAndIsTheSameInFloat) {
  Case problem = masked_stack({0.75, 0}, 6, 4);
  problem.lengths = {5, 5, 2, 0};
  const Values whole = dropout_factors(problem, 0);
  for (const Layout layout : kLayouts) {
    problem.batch.layout = layout;
    Batch batch = problem.batch;
    batch.lengths = problem.lengths.data();
    const Placement placement = place(problem, kDy, 0);
    std::vector<float> stored(static_cast<std::size_t>(placement.size), -1);
    ASSERT_STREQ(dropout_mask<float>(problem.config, batch, 0, stored).message(), "");
    for (const test::Run& run : placement.runs) {
      EXPECT_TRUE(std::equal(stored.begin() + run.stored, stored.begin() + run.stored + run.count,
                             whole.begin() + run.canonical))
          << problem;
    }
  }
}

TEST(DropoutMask, RefusesALayerWithoutOneAndAWrongSize) {
  const Case problem = masked_stack({0.5, 11}, 6, 4);
  Values untouched(problem.size(kY), -1);
  const auto expect_refused = [&](Index layer, const char* cause) {
    EXPECT_THAT(dropout_mask<double>(problem.config, problem.batch, layer, untouched).message(),
                testing::HasSubstr(cause));
  };
  for (const Index layer : {-1, 3}) expect_refused(layer, "outside [0, 3)");
  untouched.pop_back();
  expect_refused(0, "factors");
  EXPECT_THAT(untouched, Each(-1.0));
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
