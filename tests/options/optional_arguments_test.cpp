// Arguments that may be left out, be empty, or share memory.
#include <vector>

#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

template <class Item>
std::vector<std::vector<Item>> subsets(const std::vector<Item>& items) {
  std::vector<std::vector<Item>> all(1);
  for (const Item item : items) {
    for (std::vector<Item> subset : std::vector(all)) {
      subset.push_back(item);
      all.push_back(subset);
    }
  }
  return all;
}

using OptionalArguments = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(OptionalArguments);

TEST_P(OptionalArguments, ANullInputIsZero) {
  for (const Direction direction : kDirections) {
    for (const auto& absent : subsets<Input>({kHx, kCx, kDy, kDhy, kDcy})) {
      const Example example = example_of({3, 3, 5, 11, 2, direction}, absent);
      EXPECT_TRUE(matches_reference_in_every_pass(example, options()))
          << "absent inputs: " << testing::PrintToString(absent);
    }
  }
}

TEST_P(OptionalArguments, ANullOutputIsSkipped) {
  for (const Direction direction : kDirections) {
    for (const Shape& shape : {Shape{3, 3, 5, 11, 1, direction}, {70, 7, 3, 5, 3, direction}}) {
      const Example example = example_of(shape);
      for (const auto& skipped : subsets<Output>({kY, kHy, kCy})) {
        Options fewer = options();
        for (const Output output : skipped) fewer.requests[output] = GradReq::kNull;
        EXPECT_TRUE(matches_reference_in_every_pass(example, fewer));
      }
    }
  }
}

TEST_P(OptionalArguments, ALongStackNeedsNoY) {
  const Example example = example_of({140, 32, 3, 4, 2});
  EXPECT_TRUE(matches_reference_in_every_pass(example, options().with(kY, GradReq::kNull)));
}

using EmptyWork = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(EmptyWork);

TEST_P(EmptyWork, NoStepsPassTheStateAndItsGradientThrough) {
  const Example example = example_of({0, 3, 5, 19, 2, Direction::kBidirectional});
  const Results results = run(example, options());
  EXPECT_TRUE(same_bits(results[kHy], example.data[kHx]));
  EXPECT_TRUE(same_bits(results[kDhx], example.data[kDhy]));
  if (cell() != Cell::kLstm) return;
  EXPECT_TRUE(same_bits(results[kCy], example.data[kCx]));
  EXPECT_TRUE(same_bits(results[kDcx], example.data[kDcy]));
}

TEST_P(EmptyWork, NoStepsAndNoStateGiveZeros) {
  const Example example = example_of({0, 3, 5, 19, 2}, {kHx, kCx, kDhy, kDcy});
  EXPECT_TRUE(matches_reference_in_every_pass(example, options()));
}

TEST_P(EmptyWork, StillHonoursEachRequest) {
  for (const Direction direction : kDirections) {
    for (const auto& [steps, sequences] : {std::pair{0, 3}, {4, 0}, {0, 0}}) {
      const Example example = example_of({steps, sequences, 5, 19, 2, direction});
      EXPECT_TRUE(matches_reference_in_every_pass(example, options()));
      EXPECT_TRUE(matches_reference(example, options().with_gradients(GradReq::kAddTo)));
      EXPECT_TRUE(matches_reference(example, options().with_gradients(GradReq::kNull)));
    }
  }
}

using InPlace = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(InPlace);

TEST_P(InPlace, StatesAndTheirGradientsMayBeUpdatedWhereTheyAre) {
  Options in_place = options();
  in_place.in_place = true;
  for (const Direction direction : kDirections) {
    for (const Index steps : {0, 1, 2, 70}) {
      const Example example = example_of({steps, 33, 3, steps > 2 ? 4 : 35, 2, direction});
      EXPECT_TRUE(matches_reference_in_every_pass(example, in_place));
      EXPECT_TRUE(matches_reference(example, in_place.with_gradients(GradReq::kAddTo)));
    }
  }
}

}  // namespace
}  // namespace rnnkit::test
