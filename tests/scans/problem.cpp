#include "scans/problem.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <sstream>
#include <string_view>

namespace rnnkit::test::scans {
namespace {

Index product(const List<Index>& shape, std::size_t first) {
  return std::accumulate(shape.begin() + static_cast<std::ptrdiff_t>(first), shape.end(), Index{1},
                         std::multiplies<>());
}

/// Mostly around the widths of registers and blocks.
Index random_size(Dice& dice, Index most) {
  if (dice.one_in(2)) return dice.between(1, most);
  return std::min(dice.pick(std::array<Index, 8>{1, 4, 8, 16, 17, 32, 64, 128}), most);
}

Layer random_layer(Dice& dice, std::uint64_t kind) {
  const Index groups = dice.between(1, 3);
  if (kind == 0)
    return SelectiveScan{groups * random_size(dice, 200), random_size(dice, 20), groups,
                         dice.one_in(2)};
  if (kind == 1) return CausalConv{random_size(dice, 300), dice.between(1, 6), dice.one_in(2)};
  const Index heads = groups * dice.between(1, 3);
  const bool is_wide = dice.one_in(4);
  MatrixState layer{heads, random_size(dice, is_wide ? 5 : 36),
                    random_size(dice, is_wide ? 270 : 36)};
  layer.decay = static_cast<Decay>(dice.between(0, 2));
  layer.correction = static_cast<Correction>(dice.between(0, 2));
  layer.key_heads = heads == groups && dice.one_in(2) ? 0 : groups;
  layer.scale = dice.one_in(2) ? 1 : 0.375;
  layer.unit_norm = dice.one_in(2);
  layer.eps = dice.one_in(2) ? 1e-6 : 0.125;
  return layer;
}

List<std::uint8_t> random_flags(Dice& dice, Index count, bool usual) {
  const Index odds = dice.pick(std::array<Index, 3>{2, 9, 50});
  List<std::uint8_t> flags(count);
  for (std::uint8_t& flag : flags) flag = dice.one_in(odds) != usual ? 7 : 0;
  return flags;
}

}  // namespace

Index Tensor::row_size() const { return product(shape, 2); }

Tensors zeros_for(const Problem& problem) {
  const Index t = problem.steps, n = problem.sequences;
  Tensors all;
  if (const auto* scan = std::get_if<SelectiveScan>(&problem.layer)) {
    all["x"] = all["dt"] = all["z"] = all["y"] = {{t, n, scan->channels}, true};
    all["b"] = all["c"] = {{t, n, scan->groups, scan->states}, true};
    all["a"] = {{scan->channels, scan->states}};
    all["d"] = all["dt_bias"] = {{scan->channels}};
    all["state"] = {{n, scan->channels, scan->states}};
  } else if (const auto* conv = std::get_if<CausalConv>(&problem.layer)) {
    all["x"] = all["y"] = {{t, n, conv->channels}, true};
    all["weight"] = {{conv->channels, conv->width}};
    all["bias"] = {{conv->channels}};
    all["state"] = {{n, conv->channels, conv->width - 1}};
  } else {
    const auto& layer = std::get<MatrixState>(problem.layer);
    const Tensor per_key = {{t, n, layer.heads, layer.key_size}, true};
    all["q"] = all["k"] = {
        {t, n, layer.key_heads > 0 ? layer.key_heads : layer.heads, layer.key_size}, true};
    all["v"] = all["y"] = {{t, n, layer.heads, layer.value_size}, true};
    all["beta"] = {{t, n, layer.heads}, true};
    if (layer.decay != Decay::kNone)
      all["log_decay"] = layer.decay == Decay::kPerKey ? per_key : all["beta"];
    if (layer.correction == Correction::kRankOne) all["a"] = all["b"] = per_key;
    all["state"] = {{n, layer.heads, layer.key_size, layer.value_size}};
  }
  for (auto& [name, tensor] : all) tensor.values = List<double>(product(tensor.shape, 0));
  return all;
}

void draw_values(Problem& problem, Dice& dice) {
  problem.inputs = zeros_for(problem);
  problem.output_grads = {{"y", problem.inputs["y"]}, {"state", problem.inputs["state"]}};
  problem.inputs.erase("y");
  const auto* const matrix = std::get_if<MatrixState>(&problem.layer);
  const auto* const scan = std::get_if<SelectiveScan>(&problem.layer);
  // The ranges keep the state from growing.
  const auto draw = [&](std::string_view name) {
    const double unit = dice.within(1);
    if (matrix && (name == "k" || name == "a" || name == "b"))
      return unit / std::sqrt(static_cast<double>(matrix->key_size)) / (name == "k" ? 1 : 3);
    if (name == "log_decay" || (scan && name == "a")) return -std::exp(3 * unit - 2);
    if (name == "beta") return 1 + unit;
    if (name == "dt" || name == "dt_bias") return scan->softplus ? 2 * unit - 1 : (1 + unit) / 4;
    return unit;
  };
  for (Tensors* tensors : {&problem.inputs, &problem.output_grads}) {
    for (auto& [name, tensor] : *tensors) {
      for (double& value : tensor.values) value = static_cast<float>(draw(name));
    }
  }
}

Problem random_problem(std::uint64_t seed) {
  constexpr Index kMostUpdates = 150000;  // Of elements of the state.
  Dice dice(seed);
  Problem problem = {random_layer(dice, seed % 4), 0, 1};
  const auto state = static_cast<Index>(zeros_for(problem)["state"].values.size());
  problem.sequences = dice.one_in(30) ? 0 : dice.between(1, 4);
  const Index most = kMostUpdates / (state + 200) / std::max<Index>(problem.sequences, 1);
  problem.steps =
      dice.one_in(5) ? dice.between(0, 5) : dice.between(1, std::clamp<Index>(most, 2, 150));
  problem.layout = static_cast<Layout>(dice.between(0, 2));
  for (Index n = dice.one_in(2) ? problem.sequences : 0; n > 0; --n)
    problem.lengths.push_back(static_cast<std::int32_t>(dice.between(0, problem.steps)));
  const bool is_packed = problem.layout == Layout::kPacked;
  if (is_packed) std::sort(problem.lengths.rbegin(), problem.lengths.rend());
  if (dice.one_in(3)) problem.resets = random_flags(dice, problem.steps * problem.sequences, false);
  if (dice.one_in(3) && !is_packed)
    problem.mask = random_flags(dice, problem.steps * problem.sequences, true);
  draw_values(problem, dice);
  for (const char* optional : {"d", "z", "dt_bias", "bias", "beta", "state"}) {
    if (dice.one_in(3)) problem.inputs.erase(optional);
  }
  if (dice.one_in(4)) problem.output_grads.erase(dice.one_in(3) ? "y" : "state");
  return problem;
}

std::string describe(const Problem& problem) {
  std::ostringstream out;
  if (const auto* matrix = std::get_if<MatrixState>(&problem.layer))
    out << "decay " << name(matrix->decay) << ", correction " << name(matrix->correction) << ", ";
  out << "layout " << static_cast<int>(problem.layout)
      << (problem.lengths.empty() ? "" : ", lengths") << (problem.resets.empty() ? "" : ", resets")
      << (problem.mask.empty() ? "" : ", mask");
  for (const auto& [name, tensor] : problem.inputs) {
    out << ", " << name;
    for (const Index extent : tensor.shape) out << ' ' << extent;
  }
  return out.str();
}

}  // namespace rnnkit::test::scans
