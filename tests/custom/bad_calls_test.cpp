// A call that does not fit its custom cell, or misuses the newer options, is refused by name and
// writes nothing.
#include <functional>
#include <vector>

#include <gmock/gmock.h>

#include "custom/define.hpp"

namespace rnnkit::test {
namespace {

using Floats = std::vector<float>;
using Bytes = std::vector<unsigned char>;

Definition three_states(double scale) {
  return [scale](CellBuilder& cell) {
    const Value h = cell.state("h", 4), c = cell.state("c", 2), n = cell.state("n", 5);
    const Value gate = cell.step_input("gate", 1);
    cell.update(h, tanh(cell.product("w", concat(cell.x(), c, n), 4)) * gate);
    cell.update(c, c * scale + cell.sequence_input("style", 2));
    cell.update(n, n + sum(h));
  };
}

/// Valid arguments, for T = 3, N = 2 and L = 2.
struct Call {
  Call() {
    EXPECT_TRUE(define(config, three_states(0.5)).ok());
    batch.side_inputs = sides;
    weights.assign(param_count(config), 0.25F);
    dweights = weights;
    reserve.resize(reserve_bytes<float>(config, batch));
    workspace.resize(workspace_bytes<float>(config, batch, Pass::kBackward) +
                     workspace_bytes<float>(config, batch, Pass::kForwardTraining));
  }

  Status forward() {
    return forward_training<float>(config, batch, params(), {x, {}, {}, first_states},
                                   {y, {}, {}, last_states}, reserve, workspace);
  }
  Status backward() {
    return rnnkit::backward<float>(config, batch, params(), x, {dy, {}, {}, first_states},
                                   {{dx, GradReq::kWrite}, {}, {}, state_grads, side_grads},
                                   {dweights.data(), dweights.size(), GradReq::kWrite}, reserve,
                                   workspace);
  }
  Params<float> params() const {
    return list.empty() ? Params<float>(weights) : Params<float>(list);
  }
  auto written() const {
    return std::tuple(y, ny, dx, dn, dgate, dstyle, dweights, reserve, workspace);
  }

  Config config{Cell::kCustom, 3, 4, 2};
  Batch batch{3, 2};
  Floats weights, dweights;
  std::vector<const float*> list;
  Floats x = Floats(18, 1), y = Floats(24, 7), dx = x, dy = y;
  Floats nx = Floats(20, 1), ny = nx, dn = nx;
  Floats gate = Floats(6, 1), style = Floats(4, 1), dgate = Floats(12, 7), dstyle = Floats(8, 7);
  std::vector<SideInput> sides = {gate, style};
  std::vector<State<const float>> first_states = {nx};
  std::vector<State<float>> last_states = {ny};
  std::vector<Grad<State<float>>> state_grads = {{dn, GradReq::kWrite}};
  std::vector<Grad<Span<float>>> side_grads = {{dgate, GradReq::kWrite}, {dstyle, GradReq::kWrite}};
  Bytes reserve, workspace;
};

using Spoil = std::function<void(Call&)>;

void expect_refused_in(Status (Call::*entry)(), const char* cause, const Spoil& spoil) {
  Call call;
  if (entry == &Call::backward) {
    ASSERT_STREQ(call.forward().message(), "");
  }
  spoil(call);
  const auto before = call.written();
  const Status status = (call.*entry)();
  EXPECT_FALSE(status.ok()) << cause;
  EXPECT_THAT(status.message(), testing::HasSubstr(cause));
  EXPECT_TRUE(call.written() == before) << cause;
}

void expect_refused(const char* cause, const Spoil& spoil) {
  for (const auto entry : {&Call::forward, &Call::backward}) expect_refused_in(entry, cause, spoil);
}

TEST(BadCustomCalls, AreValidUntilTheyAreSpoilt) {
  Call call;
  for (const auto entry : {&Call::forward, &Call::backward}) {
    const auto before = call.written();
    EXPECT_STREQ((call.*entry)().message(), "");
    EXPECT_FALSE(call.written() == before);
  }
}

TEST(BadCustomCalls, TheConfigMustBeTheOneThatWasDefined) {
  expect_refused("no cell has been defined", [](Call& c) { c.config.custom_cell = nullptr; });
  expect_refused("cell is not kCustom", [](Call& c) { c.config.cell = Cell::kGru; });
  expect_refused("another input_size", [](Call& c) { c.config.input_size = 2; });
  expect_refused("another hidden_size", [](Call& c) { c.config.hidden_size = 2; });
  expect_refused("another direction",
                 [](Call& c) { c.config.direction = Direction::kBidirectional; });
  expect_refused("another num_layers", [](Call& c) {
    c.config.num_layers = 1;
    EXPECT_TRUE(define(c.config, three_states(0.5)).ok());
    c.config.num_layers = 2;
  });
  expect_refused("bias", [](Call& c) { c.config.bias = Bias::kNone; });
  expect_refused("gate_clip", [](Call& c) { c.config.gate_clip = 1; });
  expect_refused("projection_size", [](Call& c) { c.config.projection_size = 2; });
}

TEST(BadCustomCalls, AReserveServesOnlyTheCellThatFilledIt) {
  expect_refused_in(&Call::backward, "custom_cell",
                    [](Call& c) { EXPECT_TRUE(define(c.config, three_states(0.25)).ok()); });
}

TEST(BadCustomCalls, SideInputsMustFit) {
  expect_refused("batch.side_inputs", [](Call& c) { c.batch.side_inputs = {}; });
  expect_refused("batch.side_inputs", [](Call& c) { c.batch.side_inputs.count = 1; });
  expect_refused("gate has a count of 5, but needs 6, or 12",
                 [](Call& c) { c.sides[0].count = 5; });
  expect_refused("style has a count of 3, but needs 4, or 8",
                 [](Call& c) { c.sides[1].count = 3; });
  expect_refused("gate is null", [](Call& c) { c.sides[0].data = nullptr; });
  const std::vector<double> doubles(4);
  expect_refused("style is of another scalar", [&](Call& c) { c.sides[1] = doubles; });
  expect_refused_in(&Call::forward, "batch.side_inputs",
                    [](Call& c) { c.sides[0].data = c.y.data(); });
}

TEST(BadCustomCalls, GradientsOfSideInputsMustFit) {
  const auto entry = &Call::backward;
  expect_refused_in(entry, "input_grads.side_inputs", [](Call& c) { c.side_grads.pop_back(); });
  expect_refused_in(entry, "the gradient of gate", [](Call& c) { c.side_grads[0].data.count = 6; });
  expect_refused_in(entry, "the gradient of style",
                    [](Call& c) { c.side_grads[1].req = static_cast<GradReq>(2); });
  expect_refused_in(entry, "input_grads.side_inputs",
                    [](Call& c) { c.side_grads[0].data.data = c.dx.data(); });
}

TEST(BadCustomCalls, FurtherStatesMustFit) {
  expect_refused("more_states", [](Call& c) { c.first_states.emplace_back(); });
  expect_refused("more_states", [](Call& c) { c.first_states[0].size = 19; });
  expect_refused_in(&Call::forward, "outputs.more_states",
                    [](Call& c) { c.last_states.emplace_back(); });
  expect_refused_in(&Call::forward, "outputs.more_states", [](Call& c) { c.last_states[0] = c.y; });
  expect_refused_in(&Call::backward, "input_grads.more_states",
                    [](Call& c) { c.state_grads.emplace_back(); });
}

TEST(BadCustomCalls, ParametersMustFit) {
  expect_refused("params", [](Call& c) { c.weights.pop_back(); });
  expect_refused("params", [](Call& c) { c.list = {c.weights.data()}; });
  expect_refused("params[1] (w)", [](Call& c) { c.list = {c.weights.data(), nullptr}; });
}

TEST(BadCustomCalls, TheNewerOptionsMustSuitTheRest) {
  const auto use_builtin = [](Call& c) {
    c.config = {Cell::kGru, 3, 4};
    c.weights.resize(param_count(c.config));
    c.reserve.resize(1 << 20);
    c.workspace.resize(1 << 20);
  };
  expect_refused_in(&Call::forward, "more_states", use_builtin);
  expect_refused_in(&Call::forward, "batch.side_inputs", [&](Call& c) {
    use_builtin(c);
    c.first_states.clear();
    c.last_states.clear();
  });
  expect_refused("skip_input needs input_size 3 to equal hidden_size 4", [&](Call& c) {
    use_builtin(c);
    c.config.skip_input = true;
  });
  expect_refused("sum_directions", [](Call& c) { c.config.sum_directions = true; });
  const Bytes mask(6, 1);
  expect_refused("mask", [&](Call& c) {
    c.batch.mask = mask.data();
    c.batch.layout = Layout::kPacked;
  });
}

}  // namespace
}  // namespace rnnkit::test
