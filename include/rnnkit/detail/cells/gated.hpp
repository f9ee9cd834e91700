// What the built-in cells have in common: the parameters of LayerParams, in its order.
#pragma once

#include "rnnkit/detail/cells/stage_args.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

constexpr Index number_of(Param param) { return static_cast<Index>(param); }

inline const char* name_of(Param param) {
  constexpr const char* kNames[] = {"w_ih", "w_hh", "b_ih", "b_hh", "w_hr", "peephole"};
  return kNames[number_of(param)];
}

RNNKIT_INLINE void add_param(CellSpec& cell, ParamKind kind, Extent extent, const Gate* gates) {
  const char* const name = name_of(static_cast<Param>(cell.params.size()));
  cell.params.push_back(
      {name, kind, extent.rows, extent.columns, gates, {}, nullptr, cell.first_vector_grad, {}});
}

/// The columns of a product's results. A full register reads half a line beyond a half-wide block.
RNNKIT_INLINE Index result_width(const CellSpec& cell, const Product& product) {
  return cell.padded(product.gates * round_up(product.units, cell.line / 2)) + cell.line / 2;
}

/// Gives a cell h, the input product, and w_ih, w_hh, b_ih and b_hh with H rows for each gate.
template <Index Gates>
RNNKIT_INLINE void add_gates(const Config& config, bool skips_input, const Gate (&gates)[Gates],
                             CellSpec& cell) {
  const Index rows = Gates * config.hidden_size;
  const Index h_width = config.projection_size > 0 ? config.projection_size : config.hidden_size;
  add_param(cell, ParamKind::kMatrix, {skips_input ? 0 : rows, cell.x_width}, gates);
  add_param(cell, ParamKind::kMatrix, {rows, h_width}, gates);
  add_param(cell, ParamKind::kBias, {config.bias == Bias::kNone ? 0 : rows, 1}, gates);
  add_param(cell, ParamKind::kBias, {config.bias == Bias::kBoth ? rows : 0, 1}, gates);
  cell.add_state(h_width);

  Stage& input = cell.inputs.emplace_back();
  input.weights = skips_input ? kNone : number_of(Param::kInputWeight);
  input.bias = number_of(Param::kInputBias);
  input.gates = Gates;
  input.units = config.hidden_size;
  input.k = cell.x_width;
  input.saved_operand = {Space::kX, 0};
  input.is_only_for_dx = true;
  cell.add(input, /*is_input=*/true);
  cell.grad_width = rows;
  cell.chunk_width = result_width(cell, input);
}

/// So many values of each of H units are saved for backward.
RNNKIT_INLINE void add_saved_values(CellSpec& cell, Index count) {
  cell.saved_width = count * cell.padded(cell.inputs[0].units);
}

/// A second stage multiplies the output of the first.
RNNKIT_INLINE void add_stage(CellSpec& cell, Stage& stage) {
  cell.add(stage, /*is_input=*/false);
  if (cell.stages.size() == 1) {
    stage.saved_operand = {Space::kOldH, 0};
    cell.step_width = result_width(cell, stage);
    return;
  }
  cell.step_width = cell.padded(std::max(cell.step_width, result_width(cell, stage)));
  stage.operand = {Space::kStep, CellSpec::grow(cell.step_width, stage.k)};
  stage.saved_operand = {Space::kSaved, CellSpec::grow(cell.saved_width, cell.padded(stage.k))};
  cell.d_step_width = stage.k;
}

/// The product of some gates' rows of w_hh and b_hh, which is added to the input product.
RNNKIT_INLINE Stage& add_recurrent_stage(CellSpec& cell, Range gates) {
  Stage& stage = cell.stages.emplace_back();
  stage.weights = number_of(Param::kRecurrentWeight);
  stage.bias = number_of(Param::kRecurrentBias);
  stage.gates = gates.size();
  stage.units = cell.inputs[0].units;
  stage.k = cell.states[0];
  stage.first_row = stage.first_grad = gates.begin * stage.units;
  add_stage(cell, stage);
  return stage;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
