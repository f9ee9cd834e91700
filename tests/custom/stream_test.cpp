// A Stream with a custom cell, or with skip_input.
#include <algorithm>
#include <utility>

#include <gmock/gmock.h>

#include "custom/builtin.hpp"
#include "custom/published.hpp"
#include "custom/verdicts.hpp"
#include "support/streamed.hpp"

namespace rnnkit::test::dual {
namespace {

TEST(CustomStream, HasTheBitsOfOneLongCall) {
  Dice dice(1);
  for (const Published& published : published_cells()) {
    SCOPED_TRACE(published.name);
    // The second is more than a Stream takes at once.
    for (const Batch& batch : {Batch{9, 1}, {70, 9}})
      expect_bits_of_one_call(case_of(published, {Cell::kCustom, 7, 33, 2}, batch), dice);
  }
}

TEST(CustomStream, SoHasABuiltInCellWithSkipInput) {
  Dice dice(2);
  for (const Index layers : {1, 2}) {
    for (Config config : builtin_configs(layers == 1 ? 16 : 35, layers)) {
      config.skip_input = true;
      for (const Index sequences : {1, 2, 9})
        expect_bits_of_one_call(builtin_case(config, {9, sequences}), dice);
    }
  }
}

TEST(CustomStream, ResetsEveryStateOfOneSequence) {
  const Config config = case_of(published_cell("slstm"), {Cell::kCustom, 2, 3, 2}).config;
  Stream<float> stream;
  ASSERT_TRUE(stream.open(config, Floats(param_count(config)), {2}).ok());
  // Four states, two layers and two sequences.
  const auto state = [&](Index row) { return stream.state(row / 4, row / 2 % 2, row % 2); };
  for (Index row = 0; row < 16; ++row) std::fill_n(state(row).data, state(row).count, 1.0F);
  stream.reset(1);
  for (Index row = 0; row < 16; ++row) {
    EXPECT_EQ(Floats(state(row).data, state(row).data + state(row).count),
              Floats(3, row % 2 == 0 ? 1.0F : 0.0F))
        << row;
  }
  EXPECT_EQ(stream.state(0, 1, 1).data, stream.h(1, 1).data);
  EXPECT_EQ(stream.state(1, 1, 1).data, stream.c(1, 1).data);
  EXPECT_EQ(stream.state(4).count, 0U);
  EXPECT_EQ(stream.state(-1).count, 0U);
}

TEST(CustomStream, KeepsItsCellAlive) {
  Dice dice(3);
  Example example =
      random_data(case_of(published_cell("augru"), {Cell::kCustom, 4, 6, 2}, {6, 2}), dice);
  const Results expected = run(example, Options{}.with(SideRows::kShared));

  Stream<float> first, sibling;
  ASSERT_TRUE(
      first.open(example.problem.config, converted<float>(example.data[kParams]), {2}).ok());
  const std::weak_ptr cell = std::exchange(example.problem.config.custom_cell, nullptr);
  ASSERT_FALSE(cell.expired());
  ASSERT_TRUE(sibling.open(first, {2}).ok());
  first = {};
  Stream<float> copy = sibling;
  sibling = {};
  ASSERT_FALSE(cell.expired());
  EXPECT_TRUE(same_bits(feed(copy, example, SideRows::kShared, dice), expected));
  copy = {};
  EXPECT_TRUE(cell.expired());
}

}  // namespace
}  // namespace rnnkit::test::dual
