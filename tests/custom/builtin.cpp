#include "custom/builtin.hpp"

namespace rnnkit::test::dual {
namespace {

Row from_input(const Config& config, Step& step, Index gates) {
  const Index rows = gates * config.hidden_size;
  const Row product = config.skip_input && step.layer() == 0
                          ? concat(std::vector<Row>(static_cast<std::size_t>(gates), step.x()))
                          : step.product("w_ih", step.x(), rows);
  return config.bias == Bias::kNone ? product : product + step.vector("b_ih", rows);
}

Row from_state(const Config& config, Step& step, const Row& h, Index gates) {
  const Index rows = gates * config.hidden_size;
  const Row product = step.product("w_hh", h, rows);
  return config.bias == Bias::kBoth ? product + step.vector("b_hh", rows) : product;
}

void builtin_vanilla(const Config& config, Step& step) {
  const Row h = step.state("h", config.hidden_size);
  const Row total = from_input(config, step, 1) + from_state(config, step, h, 1);
  step.update("h", config.cell == Cell::kRnnRelu ? relu(total) : tanh(total));
}

void builtin_lstm(const Config& config, Step& step) {
  const Index units = config.hidden_size, projection = config.projection_size;
  const Row h = step.state("h", projection > 0 ? projection : units);
  const Row c = step.state("c", units);
  const auto [i, f, g, o] =
      (from_input(config, step, 4) + from_state(config, step, h, 4)).split<4>();
  const auto [pi, pf, po] =
      config.peephole ? step.vector("peephole", 3 * units).split<3>() : std::array<Row, 3>{0, 0, 0};
  const Row next = sigmoid(f + pf * c) * c + sigmoid(i + pi * c) * tanh(g);
  const Row output = sigmoid(o + po * next) * tanh(next);
  step.update("h", projection > 0 ? step.product("w_hr", output, projection) : output);
  step.update("c", next);
}

void builtin_gru(const Config& config, Step& step) {
  const Row h = step.state("h", config.hidden_size);
  const auto [xr, xz, xn] = from_input(config, step, 3).split<3>();
  const auto [hr, hz, hn] = from_state(config, step, h, 3).split<3>();
  const Row r = sigmoid(xr + hr), z = sigmoid(xz + hz);
  const Row n = tanh(
      xn + (config.gru_reset_before ? from_state(config, step, r * h, 3).split<3>()[2] : r * hn));
  step.update("h", (1 - z) * n + z * h);
}

}  // namespace

std::vector<Config> builtin_configs(Index units, Index layers) {
  std::vector<Config> configs;
  const auto add = [&](Cell cell) -> Config& {
    return configs.emplace_back(Config{cell, units, units, layers});
  };
  for (const Cell cell : {Cell::kRnnRelu, Cell::kRnnTanh, Cell::kLstm, Cell::kGru}) add(cell);
  add(Cell::kLstm).projection_size = units / 2 + 1;
  add(Cell::kLstm).peephole = true;
  add(Cell::kLstm).bias = Bias::kNone;
  add(Cell::kGru).gru_reset_before = true;
  add(Cell::kGru).bias = Bias::kInput;
  return configs;
}

Case builtin_case(const Config& config, const Batch& batch) {
  const auto take = config.cell == Cell::kLstm  ? builtin_lstm
                    : config.cell == Cell::kGru ? builtin_gru
                                                : builtin_vanilla;
  return case_of(
      config, [config, take](Step& step) { take(config, step); }, batch);
}

}  // namespace rnnkit::test::dual
