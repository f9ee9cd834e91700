// The names, places and initial values of a custom cell's parameters.
#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

#include "custom/published.hpp"

namespace rnnkit::test::dual {
namespace {

using testing::ElementsAre;

TEST(CustomParams, AreNamedInTheOrderOfTheirFirstUse) {
  const Case model = case_of(published_cell("sru"), {Cell::kCustom, 4, 6, 2});
  EXPECT_THAT(param_names(model.config), ElementsAre("w_n", "w_ih", "b_ih", "v", "w_x"));
  EXPECT_THAT(param_names(model.config, 1), ElementsAre("w_n", "w_ih", "b_ih", "v"));
  EXPECT_THAT(param_names(model.config, 2), ElementsAre());
  EXPECT_THAT(param_names(model.config, -1), ElementsAre());

  EXPECT_EQ(named_block(model.config, 0, 0, "w_x").rows, 6);
  EXPECT_EQ(named_block(model.config, 0, 0, "w_x").cols, 4);
  EXPECT_EQ(named_block(model.config, 1, 0, "w_x").rows, 0);
  EXPECT_EQ(named_block(model.config, 0, 1, "w_x").rows, 0);
  EXPECT_EQ(named_block(model.config, 2, 0, "w_n").rows, 0);
  for (const char* name : {"w", "w_hh", "h", "", static_cast<const char*>(nullptr)})
    EXPECT_EQ(named_block(model.config, 0, 0, name).rows, 0);
}

TEST(Shapes, DescribeACellThatTheHostDoesNotKnow) {
  const Case zoneout =
      case_of(published_cell("zoneout_lstm"), {Cell::kCustom, 4, 6, 2, Direction::kBidirectional});
  EXPECT_EQ(output_width(zoneout.config), 12);
  EXPECT_THAT(state_widths(zoneout.config), ElementsAre(6, 6));
  EXPECT_THAT(
      side_input_shapes(zoneout.config),
      ElementsAre(testing::FieldsAre("keep_h", 6, false), testing::FieldsAre("keep_c", 6, false)));
  const Case dropout = case_of(published_cell("variational_dropout_lstm"), {Cell::kCustom, 4, 6});
  EXPECT_THAT(side_input_shapes(dropout.config), ElementsAre(testing::FieldsAre("mask", 6, true)));

  Config projected{Cell::kLstm, 4, 6};
  projected.projection_size = 5;
  EXPECT_EQ(output_width(projected), 5);
  EXPECT_THAT(state_widths(projected), ElementsAre(5, 6));
  EXPECT_THAT(side_input_shapes(projected), ElementsAre());
  EXPECT_EQ(output_width(Config{}), 0);
  EXPECT_THAT(state_widths(Config{}), ElementsAre());
}

TEST(Configs, KeepTheirCellAliveAndNoLonger) {
  Config copy = case_of(published_cell("sru"), {Cell::kCustom, 4, 6}).config;
  const std::weak_ptr cell = copy.custom_cell;
  EXPECT_THAT(param_names(copy), ElementsAre("w_n", "w_ih", "b_ih", "v", "w_x"));
  EXPECT_EQ(cell.use_count(), 1);
  copy = {};
  EXPECT_TRUE(cell.expired());
}

TEST(CustomParams, TileTheFlatArray) {
  for (const Published& published : published_cells()) {
    const Case model = case_of(published, {Cell::kCustom, 4, 6, 3, Direction::kBidirectional});
    std::vector<int> owners(param_count(model.config));
    for (Index index = 0; index < 6; ++index) {
      for (const std::string& name : param_names(model.config, index / 2)) {
        const Block block = named_block(model.config, index / 2, index % 2, name.c_str());
        for (Index at = 0; at < block.rows * block.cols; ++at)
          ++owners.at(static_cast<std::size_t>(block.offset + at));
      }
    }
    EXPECT_THAT(owners, testing::Each(1)) << published;
  }
}

TEST(CustomParams, HoldNoWeightsThatTheEquationsLack) {
  constexpr std::size_t kI = 5, kH = 12;
  const auto count = [](const char* name) {
    return param_count(case_of(published_cell(name), {Cell::kCustom, kI, kH}).config);
  };
  EXPECT_EQ(count("min_gru"), 2 * kH * (kI + 1));
  EXPECT_EQ(count("min_lstm"), 3 * kH * (kI + 1));
  EXPECT_EQ(count("indrnn"), kH * (kI + 2));
  EXPECT_EQ(count("sru"), 4 * kH * (kI + 1));
  EXPECT_EQ(count("slstm_3_heads"), 4 * kH * (kI + 1 + kH / 3));
}

TEST(CustomParams, StartFromTheirInitialValuesOrAtRandom) {
  const Case model = case_of(published_cell("layer_norm_lstm"),
                             {Cell::kCustom, 4, 16, 3, Direction::kBidirectional});
  Values flat(param_count(model.config), 9);
  ASSERT_TRUE(init_params<double>(model.config, flat, 1).ok());
  for (Index index = 0; index < 6; ++index) {
    const auto tensor = [&](const std::string& name) {
      const Block block = named_block(model.config, index / 2, index % 2, name.c_str());
      return Values(flat.begin() + block.offset,
                    flat.begin() + block.offset + block.rows * block.cols);
    };
    EXPECT_EQ(tensor("gain_ih"), Values(64, 1));
    EXPECT_EQ(tensor("gain_c"), Values(16, 1));
    EXPECT_EQ(tensor("shift_hh"), Values(64, 0));
    const Values weights = tensor("w_hh");
    const auto [least, most] = std::minmax_element(weights.begin(), weights.end());
    EXPECT_NEAR(*least, -0.245, 0.005);
    EXPECT_NEAR(*most, 0.245, 0.005);
  }
}

TEST(CustomParams, WithoutInitialValuesStartAsTheBuiltInOnes) {
  const Case model = case_of(published_cell("gru"), {Cell::kCustom, 4, 6, 2});
  Values custom(param_count(model.config)), builtin = custom;
  ASSERT_TRUE(init_params<double>(model.config, custom, 5).ok());
  ASSERT_TRUE(init_params<double>({Cell::kGru, 4, 6, 2}, builtin, 5).ok());
  EXPECT_EQ(custom, builtin);
}

}  // namespace
}  // namespace rnnkit::test::dual
