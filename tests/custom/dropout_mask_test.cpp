// dropout_mask() itself. The unrolled reference applies it, so the other suites here show that it
// is the mask of training.
#include <algorithm>

#include <gmock/gmock.h>

#include "custom/builtin.hpp"
#include "custom/verdicts.hpp"

namespace rnnkit::test::dual {
namespace {

constexpr Index kSteps = 6, kSequences = 4, kWidth = 38;
const Config kConfig{Cell::kGru, 3, kWidth / 2, 3, Direction::kBidirectional};

Batch batch_of(Layout layout = Layout::kTimeMajor) {
  return {kSteps, kSequences, layout, nullptr, nullptr, {0.5, 11}};
}

Values mask_of(const Batch& batch, Index rows = kSteps * kSequences, Index layer = 0) {
  Values factors(static_cast<std::size_t>(rows * kWidth), -1);
  EXPECT_STREQ(dropout_mask<double>(kConfig, batch, layer, factors).message(), "");
  return factors;
}

void append_row(Values& to, const Values& from, Index time, Index sequence) {
  const auto first = from.begin() + (time * kSequences + sequence) * kWidth;
  to.insert(to.end(), first, first + kWidth);
}

TEST(DropoutMask, IsTheOneThatBuiltInCellsTrainWith) {
  Dice dice(1);
  for (Config config : builtin_configs(9, 3)) {
    config.direction = static_cast<Direction>(dice.between(0, 2));
    Example example = random_data(builtin_case(config, {4, 3}), dice);
    example.problem.batch.dropout = {0.5, dice.bits(), 5, 9};
    EXPECT_TRUE(matches_equations(example, computed(example, {kInDouble}), 1e-9, dice));
  }
}

TEST(DropoutMask, DropsAtTheRateAndScalesTheRest) {
  Batch batch = batch_of();
  batch.dropout = {0.75, 0};
  const Values factors = mask_of(batch);
  EXPECT_THAT(factors, testing::Each(testing::AnyOf(0.0, 4.0)));
  // Of 912, within four standard deviations.
  EXPECT_NEAR(static_cast<double>(std::count(factors.begin(), factors.end(), 0.0)), 684, 52);
  EXPECT_NE(mask_of(batch, kSteps * kSequences, 1), factors);

  std::vector<float> floats(factors.size());
  ASSERT_TRUE(dropout_mask<float>(kConfig, batch, 0, floats).ok());
  EXPECT_EQ(Values(floats.begin(), floats.end()), factors);

  batch.dropout.rate = 0;
  EXPECT_THAT(mask_of(batch), testing::Each(1.0));
  batch.dropout.rate = 1;
  EXPECT_THAT(mask_of(batch), testing::Each(0.0));
}

TEST(DropoutMask, FollowsTheLayoutAndTheOffsets) {
  const Values whole = mask_of(batch_of());
  const std::int32_t lengths[] = {5, 5, 2, 0};
  Values by_sequence, packed, corner;
  for (Index n = 0; n < kSequences; ++n) {
    for (Index time = 0; time < kSteps; ++time) append_row(by_sequence, whole, time, n);
  }
  for (Index time = 0; time < kSteps; ++time) {
    for (Index n = 0; n < kSequences; ++n) {
      if (time < lengths[n]) append_row(packed, whole, time, n);
      if (time >= 4 && n >= 1) append_row(corner, whole, time, n);
    }
  }
  EXPECT_EQ(mask_of(batch_of(Layout::kBatchMajor)), by_sequence);
  Batch ragged = batch_of();
  ragged.lengths = lengths;
  EXPECT_EQ(mask_of(ragged), whole);
  ragged.layout = Layout::kPacked;
  EXPECT_EQ(mask_of(ragged, 12), packed);
  EXPECT_EQ(mask_of({2, 3, Layout::kTimeMajor, nullptr, nullptr, {0.5, 11, 1, 4}}, 6), corner);
}

TEST(DropoutMask, RefusesALayerWithoutOneAndAWrongSize) {
  Values factors(kSteps * kSequences * kWidth, -1);
  for (const Index layer : {-1, 2}) {
    EXPECT_THAT(dropout_mask<double>(kConfig, batch_of(), layer, factors).message(),
                testing::HasSubstr("outside [0, 2)"));
  }
  factors.pop_back();
  EXPECT_THAT(dropout_mask<double>(kConfig, batch_of(), 0, factors).message(),
              testing::HasSubstr("factors"));
  EXPECT_THAT(factors, testing::Each(-1.0));
}

}  // namespace
}  // namespace rnnkit::test::dual
