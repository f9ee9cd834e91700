#include "compare/onednn_params.hpp"

#include <algorithm>
#include <cstddef>

namespace bench {
namespace {

using rnnkit::Cell;
using rnnkit::Gate;
using rnnkit::Param;

std::vector<Gate> gate_order(Cell cell) {
  if (cell == Cell::kLstm) return {Gate::kInput, Gate::kForget, Gate::kCandidate, Gate::kOutput};
  if (cell == Cell::kGru) return {Gate::kUpdate, Gate::kReset, Gate::kCandidate};
  return {Gate::kCandidate};
}

/// Where one gate's block is in the flat array and in oneDNN's tensor.
struct Placement {
  std::vector<float> OnednnParams::*tensor;
  std::size_t theirs;
  std::size_t ours;
  std::size_t count;
};

std::vector<Placement> placements(const Shape& shape, Index first_layer, Index layers) {
  const Cell cell = shape.config.cell;
  std::vector<Placement> all;
  for (Index layer_direction = 0; layer_direction < layers * shape.directions();
       ++layer_direction) {
    Index position = 0;
    for (const Gate gate : gate_order(cell)) {
      const auto place = [&](Param param, std::vector<float> OnednnParams::*tensor, Index index) {
        const rnnkit::Block block =
            rnnkit::param_block(shape.config, first_layer + layer_direction / shape.directions(),
                                layer_direction % shape.directions(), param, gate);
        const auto count = static_cast<std::size_t>(block.rows * block.cols);
        all.push_back({tensor, static_cast<std::size_t>(index) * count,
                       static_cast<std::size_t>(block.offset), count});
      };
      const Index matrix = layer_direction * onednn_gates(cell) + position;
      const Index bias = layer_direction * onednn_bias_blocks(cell) + position;
      const bool kept_apart = cell == Cell::kGru && gate == Gate::kCandidate;
      place(Param::kInputWeight, &OnednnParams::w_ih, matrix);
      place(Param::kRecurrentWeight, &OnednnParams::w_hh, matrix);
      place(Param::kInputBias, &OnednnParams::bias, bias);
      place(Param::kRecurrentBias, &OnednnParams::bias, kept_apart ? bias + 1 : bias);
      ++position;
    }
  }
  return all;
}

}  // namespace

Index onednn_gates(Cell cell) { return static_cast<Index>(gate_order(cell).size()); }

Index onednn_bias_blocks(Cell cell) { return onednn_gates(cell) + (cell == Cell::kGru ? 1 : 0); }

OnednnParams to_onednn(const Shape& shape, Index first_layer, Index layers,
                       const std::vector<float>& flat) {
  OnednnParams params;
  for (const auto& [member, theirs, ours, count] : placements(shape, first_layer, layers)) {
    std::vector<float>& tensor = params.*member;
    tensor.resize(std::max(tensor.size(), theirs + count));
    for (std::size_t i = 0; i < count; ++i) tensor[theirs + i] += flat[ours + i];
  }
  return params;
}

void grads_from_onednn(const Shape& shape, Index first_layer, Index layers,
                       const OnednnParams& grads, std::vector<float>& flat) {
  for (const auto& [member, theirs, ours, count] : placements(shape, first_layer, layers)) {
    std::copy_n(&(grads.*member)[theirs], count, &flat[ours]);
  }
}

}  // namespace bench
