// A call that does not fit its custom cell, or misuses the newer options, is refused by name and
// writes nothing.
#include <vector>

#include "custom/published.hpp"
#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

Definition three_states(double scale) {
  return [scale](CellBuilder& cell) {
    const Value h = cell.state("h", 4), c = cell.state("c", 2), n = cell.state("n", 5);
    const Value gate = cell.step_input("gate", 1);
    cell.update(h, tanh(cell.product("w", concat(cell.x(), c, n), 4)) * gate);
    cell.update(c, c * scale + cell.sequence_input("style", 2));
    cell.update(n, n + sum(h));
  };
}

/// With T = 3, N = 2 and L = 2.
class BadCustomCalls : public testing::Test {
 protected:
  BadCustomCalls() {
    EXPECT_TRUE(CustomCell::define(problem.config, three_states(0.5)).ok());
    problem.states = {{"h", 4}, {"c", 2}, {"n", 5}};
    problem.side_inputs = {{"gate", 1}, {"style", 2, true}};
  }

  void expect_in(Entry entry, const char* cause, const Spoil& spoil, Code code = kInvalid) const {
    expect_refused({entry}, code, cause, spoil, problem);
  }
  void expect(const char* cause, const Spoil& spoil, Code code = kInvalid) const {
    expect_refused({Entry::kTraining, Entry::kBackward}, code, cause, spoil, problem);
  }

  /// The lists of a Call are not constant, and each serves one spoiled call.
  template <class Item>
  static Item& item(Span<const Item> list, std::size_t index) {
    return const_cast<Item&>(list.data[index]);
  }

  Case problem{{Cell::kCustom, 3, 4, 2}, {3, 2}};
};

TEST_F(BadCustomCalls, AreValidUntilTheyAreSpoilt) {
  const Results results = run(example_without_reference(problem, Scalar::kFloat), {});
  for (const Output output : problem.outputs())
    EXPECT_GT(largest_magnitude(results[output]), 0) << name(output);
}

TEST_F(BadCustomCalls, TheConfigMustBeTheOneThatWasDefined) {
  expect("no cell has been defined", [](Args& a) { a.config.custom_cell = nullptr; });
  expect("cell is not kCustom", [](Args& a) { a.config.cell = Cell::kGru; });
  expect("another input_size", [](Args& a) { a.config.input_size = 2; });
  expect("another hidden_size", [](Args& a) { a.config.hidden_size = 2; });
  expect("another direction", [](Args& a) { a.config.direction = Direction::kBidirectional; });
  expect("another num_layers", [](Args& a) {
    a.config.num_layers = 1;
    EXPECT_TRUE(CustomCell::define(a.config, three_states(0.5)).ok());
    a.config.num_layers = 2;
  });
  expect(
      "bias", [](Args& a) { a.config.bias = Bias::kNone; }, Code::kUnsupported);
  expect(
      "gate_clip", [](Args& a) { a.config.gate_clip = 1; }, Code::kUnsupported);
  expect(
      "projection_size", [](Args& a) { a.config.projection_size = 2; }, Code::kUnsupported);
}

TEST_F(BadCustomCalls, AReserveServesOnlyTheCellThatFilledIt) {
  const Spoil redefine = [](Args& a) {
    EXPECT_TRUE(CustomCell::define(a.config, three_states(0.25)).ok());
  };
  expect_in(Entry::kBackward, "custom_cell", redefine, Code::kMismatch);
}

TEST_F(BadCustomCalls, SideInputsMustFit) {
  const auto side = [](Args& a, std::size_t index) -> SideInput& {
    return item(a.batch.side_inputs, index);
  };
  expect("batch.side_inputs", [](Args& a) { a.batch.side_inputs = {}; });
  expect("batch.side_inputs", [](Args& a) { a.batch.side_inputs.count = 1; });
  expect("gate has a count of 5, but needs 6, or 12", [&](Args& a) { side(a, 0).count = 5; });
  expect("style has a count of 3, but needs 4, or 8", [&](Args& a) { side(a, 1).count = 3; });
  expect("gate is null", [&](Args& a) { side(a, 0).data = nullptr; });
  const Values doubles(4);
  expect("style is of another scalar", [&](Args& a) { side(a, 1) = doubles; });
  expect_in(Entry::kTraining, "batch.side_inputs",
            [&](Args& a) { side(a, 0).data = a.outputs.y.data; });
}

TEST_F(BadCustomCalls, GradientsOfSideInputsMustFit) {
  constexpr Entry kEntry = Entry::kBackward;
  const auto grad = [](Args & a, std::size_t index) -> auto& {
    return item(a.input_grads.side_inputs, index);
  };
  expect_in(kEntry, "input_grads.side_inputs", [](Args& a) { --a.input_grads.side_inputs.count; });
  expect_in(kEntry, "the gradient of gate", [&](Args& a) { grad(a, 0).data.count = 6; });
  expect_in(kEntry, "the gradient of style", [&](Args& a) { grad(a, 1).req = GradReq{2}; });
  expect_in(kEntry, "input_grads.side_inputs",
            [&](Args& a) { grad(a, 0).data.data = a.input_grads.dx.data.data; });
}

TEST_F(BadCustomCalls, FurtherStatesMustFit) {
  const std::vector<State<const float>> two_given(2);
  const std::vector<State<float>> two_last(2);
  const std::vector<Grad<State<float>>> two_asked(2);
  expect("more_states",
         [&](Args& a) { a.inputs.more_states = a.output_grads.more_states = two_given; });
  expect("more_states", [](Args& a) {
    item(a.inputs.more_states, 0).size = item(a.output_grads.more_states, 0).size = 19;
  });
  expect_in(Entry::kTraining, "outputs.more_states",
            [&](Args& a) { a.outputs.more_states = two_last; });
  expect_in(Entry::kTraining, "outputs.more_states",
            [](Args& a) { item(a.outputs.more_states, 0) = a.outputs.y.data; });
  expect_in(Entry::kBackward, "input_grads.more_states",
            [&](Args& a) { a.input_grads.more_states = two_asked; });
}

TEST_F(BadCustomCalls, ParametersMustFit) {
  const std::vector<float> weights(problem.size(kParams));
  const float* const list[] = {weights.data(), nullptr};
  expect("params", [&](Args& a) { a.params = {weights.data(), weights.size() - 1}; });
  expect("params", [&](Args& a) { a.params = {list, 1}; });
  expect("params[1] (w)", [&](Args& a) { a.params = {list, 2}; });
}

TEST_F(BadCustomCalls, TheNewerOptionsMustSuitTheRest) {
  expect(
      "sum_directions", [](Args& a) { a.config.sum_directions = true; }, Code::kUnsupported);
  const std::vector<std::uint8_t> mask(6, 1);
  const Spoil pack_and_mask = [&](Args& a) {
    a.batch.mask = mask.data();
    a.batch.layout = Layout::kPacked;
  };
  expect("mask", pack_and_mask, Code::kUnsupported);

  problem = make_case(Cell::kGru, {3, 2, 3, 4});
  const std::vector<State<const float>> states(1);
  const std::vector<SideInput> sides(2);
  expect_in(Entry::kTraining, "more_states", [&](Args& a) { a.inputs.more_states = states; });
  expect("batch.side_inputs", [&](Args& a) { a.batch.side_inputs = sides; });
  expect("skip_input needs input_size 3 to equal hidden_size 4",
         [](Args& a) { a.config.skip_input = true; });
}

}  // namespace
}  // namespace rnnkit::test
