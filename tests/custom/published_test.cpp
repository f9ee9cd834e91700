// The cells of cells.hpp, against their papers' equations.
#include "custom/published.hpp"
#include "custom/verdicts.hpp"

#include <algorithm>
#include <cmath>

namespace rnnkit::test::dual {
namespace {

class ShippedCell : public testing::TestWithParam<Published> {
 protected:
  Dice dice{7};
};

INSTANTIATE_TEST_SUITE_P(All, ShippedCell, testing::ValuesIn(published_cells()),
                         testing::PrintToStringParamName());

TEST_P(ShippedCell, AgreesWithItsEquations) {
  for (const Config& sizes :
       {Config{Cell::kCustom, 5, 21, 2}, Config{Cell::kCustom, 6, 6, 2, Direction::kBidirectional},
        Config{Cell::kCustom, 33, 36, 1, Direction::kReverse}}) {
    const Defined model(GetParam(), sizes);
    Problem problem = model.problem(5, 3);
    if (sizes.direction != Direction::kForward) draw_batch(problem, dice);
    expect_right_in_every_way(problem, dice);
  }
}

TEST_P(ShippedCell, AgreesWithFiniteDifferences) {
  const Defined model(GetParam(), {Cell::kCustom, 5, 18, 2, Direction::kBidirectional});
  Problem problem = model.problem(4, 3);
  problem.lengths = {4, 1, 3};
  // The masks are detached, so a difference along them is not their gradient.
  const bool has_masks = !problem.side_inputs.empty() && GetParam().name != "augru";
  EXPECT_TRUE(matches_differences(problem, random_data(problem, dice), dice, !has_masks));
}

TEST_P(ShippedCell, TrainsInInt16) {
  const Defined model(GetParam(), {Cell::kCustom, 32, 96});
  const Problem problem = model.problem(4, 3);
  const Data data = random_data(problem, dice);
  const Tensors narrow = run(problem, data, {true, Precision::kInt16});
  for (const auto& [name, exact] : run(problem, data, {}))
    EXPECT_TRUE(is_near(name, narrow.at(name), exact, 5e-4));
  EXPECT_NE(narrow.at("y"), run(problem, data, {true}).at("y"));
}

TEST_P(ShippedCell, InfersFromNarrowWeights) {
  const Defined model(GetParam(), {Cell::kCustom, 19, 36, 2});
  const Problem problem = model.problem(4, 3);
  Data data = random_data(problem, dice);
  const auto y = [&](Precision precision) {
    return run(problem, data, {true, precision, Isa::kBest, Pass::kPrepacked}).at("y");
  };
  EXPECT_TRUE(
      is_near("y", y(Precision::kInt8), unroll(problem, data.inputs).values.at("y"), 0.025));
  for (const Precision precision : {Precision::kInt8, Precision::kFloat16, Precision::kBFloat16})
    EXPECT_NE(y(precision), y(Precision::kFull)) << name(precision);

  // Both halves hold these exactly.
  for (double& weight : data.inputs["params"]) weight = std::round(weight * 256) / 256;
  EXPECT_EQ(y(Precision::kFloat16), y(Precision::kFull));
  EXPECT_EQ(y(Precision::kBFloat16), y(Precision::kFull));
}

TEST(ShippedCells, ReadSharedAndEmptySideInputsAsFullOnes) {
  Dice dice(4);
  for (const char* name : {"augru", "zoneout_lstm", "variational_dropout_lstm"}) {
    SCOPED_TRACE(name);
    const Defined model(published_cell(name), {Cell::kCustom, 5, 18, 2, Direction::kBidirectional});
    Problem problem = model.problem(5, 4);
    problem.lengths = {5, 3, 3, 1};
    const Data data = random_data(problem, dice);
    Data filled = data;
    for (const Declared& side : problem.side_inputs)
      filled.inputs[side.name].assign(data.inputs.at(side.name).size(),
                                      side.name == "mask" ? 1 : 0);
    const Tensors shared = run(problem, with_shared_side_inputs(problem, data), {});
    const Tensors empty = run(problem, filled, {});
    ASSERT_NE(shared, empty);
    for (int turn = 0; turn < 8; ++turn) {
      How how = any_other_way(problem, {}, dice);
      how.side_rows = SideRows::kShared;
      EXPECT_TRUE(have_same_bits(run(problem, data, how), shared)) << how;
      how.side_rows = SideRows::kEmpty;
      EXPECT_TRUE(have_same_bits(run(problem, data, how), empty)) << how;
    }
  }
}

TEST(ShippedCells, WithoutTheirMasksAreThePlainLstm) {
  Dice dice(5);
  const Config sizes{Cell::kCustom, 5, 18, 2};
  const Problem plain = Defined(published_cell("lstm"), sizes).problem(5, 4);
  for (const char* name : {"zoneout_lstm", "variational_dropout_lstm"}) {
    const Problem problem = Defined(published_cell(name), sizes).problem(5, 4);
    const Data data = random_data(problem, dice);
    How how;
    how.side_rows = SideRows::kEmpty;
    EXPECT_TRUE(is_near(name, run(problem, data, how).at("y"),
                        unroll(plain, data.inputs).values.at("y"), 1e-12));
  }
}

TEST(ShippedCells, LstmAndGruTakeTheFlatParametersOfTheBuiltInOnes) {
  Dice dice(1);
  for (const Cell builtin : {Cell::kLstm, Cell::kGru}) {
    const Defined model(published_cell(builtin == Cell::kLstm ? "lstm" : "gru"),
                        {Cell::kCustom, 7, 19, 3, Direction::kBidirectional});
    Problem problem = model.problem(5, 3);
    problem.lengths = {2, 5, 4};
    problem.dropout = {0.25, 3};
    const Data data = random_data(problem, dice);
    const Tensors custom = run(problem, data, {});
    problem.config = {builtin, 7, 19, 3, Direction::kBidirectional};
    for (const auto& [name, values] : run(problem, data, {}))
      EXPECT_TRUE(is_near(name, custom.at(name), values, 1e-13));
  }
}

TEST(ShippedCells, TheStabiliserOfTheSlstmChangesNoOutput) {
  Dice dice(2);
  const Defined model(published_cell("slstm"), {Cell::kCustom, 5, 9});
  const Problem plain(model.config, plain_slstm, 12, 3);
  Data data = random_data(plain, dice);
  for (std::size_t state = 0; state < 4; ++state) data.inputs[state_name(state)].assign(27, 0);
  for (double& value : data.inputs["x"]) value *= 256;  // Beyond the range of exp in float.
  const Values expected = unroll(plain, data.inputs).values.at("y");
  EXPECT_TRUE(is_near("y", run(plain, data, {}).at("y"), expected, 1e-9));
  EXPECT_TRUE(is_near("y", run(plain, data, {true}).at("y"), expected, 1e-4));
}

TEST(ShippedCells, TheMinLstmSurvivesTwoClosedGates) {
  Dice dice(3);
  const Defined model(published_cell("min_lstm"), {Cell::kCustom, 2, 3});
  const Problem problem = model.problem(3, 2);
  Data data = random_data(problem, dice);
  // In float, both sigmoids are 0.
  std::fill_n(data.inputs["params"].begin() + named_block(model.config, 0, 0, "b_ih").offset, 6,
              -120);
  EXPECT_TRUE(matches_reference(problem, data, run(problem, data, {true}), 1e-4, dice));
}

}  // namespace
}  // namespace rnnkit::test::dual
