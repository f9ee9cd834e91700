// Every output and gradient against the reference, under every request. The runner also checks,
// on each call, that no input (dy among them) is written and that no buffer is overrun.
#include "reference/network.hpp"
#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

using Gradients = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(Gradients);

TEST_P(Gradients, MatchTheReferenceForOneToFourLayersInEachDirection) {
  for (const Direction direction : kDirections) {
    for (Index layers = 1; layers <= 4; ++layers) {
      EXPECT_TRUE(correct_in_every_pass({5, 3, 7, 21, layers, direction}));
      EXPECT_TRUE(correct_in_every_pass({1, 4, 30, 9, layers, direction}));
    }
  }
}

// With all widths equal, a layer that reads the wrong input reads one of the right size.
TEST_P(Gradients, EachLayerOfADeepStackReadsTheOneBelow) {
  for (const Index layers : {3, 4, 5}) {
    EXPECT_TRUE(correct_in_every_pass({3, 2, 16, 16, layers, Direction::kForward}));
    EXPECT_TRUE(correct_in_every_pass({3, 2, 16, 16, layers, Direction::kReverse}));
    EXPECT_TRUE(correct_in_every_pass({3, 2, 32, 16, layers, Direction::kBidirectional}));
  }
}

TEST_P(Gradients, MatchTheReferenceForEveryMixOfRequests) {
  std::vector<Options> mixes{options()};
  for (const Output gradient : kGradients) {
    std::vector<Options> longer;
    for (const Options& mix : mixes) {
      for (const GradReq request : kRequests) longer.push_back(mix.with(gradient, request));
    }
    mixes = longer;
  }
  for (const Direction direction : kDirections) {
    for (const Index layers : {1, 3}) {
      const Example example = example_of({3, 3, 5, 11, layers, direction});
      for (const Options& mix : mixes) ASSERT_TRUE(matches_reference(example, mix));
    }
  }
}

// Several chunks and two directions each contribute, and only the first may see the old value.
TEST_P(Gradients, AddToCountsWhatWasThereOnce) {
  for (const Direction direction : kDirections) {
    const Example example = example_of({70, 13, 6, 10, 2, direction});
    EXPECT_TRUE(matches_reference(example, options().with_gradients(GradReq::kAddTo)));
  }
}

TEST_P(Gradients, StayWithinToleranceOverTwoThousandSteps) {
  EXPECT_TRUE(correct_in_every_pass({2000, 2, 8, 12}));
}

// Rounding any of these inputs to float would move the results by some 1e-9.
TEST(Double, IsNeverRoundedThroughFloat) {
  constexpr double kBelowFloatPrecision = 1 + 0x1p-30;
  for (const Cell cell : kCells) {
    Example example = make_example(make_case(cell, kSmallStack), Scalar::kFloat);
    for (Values& values : example.data) {
      for (double& value : values) value *= kBelowFloatPrecision;
    }
    example.expected = reference::evaluate(example.problem, example.data);
    for (const Target& target : targets_under_test()) {
      if (target.scalar != Scalar::kDouble) continue;
      EXPECT_TRUE(matches_reference_in_every_pass(example, {target}));
    }
  }
}

}  // namespace
}  // namespace rnnkit::test
