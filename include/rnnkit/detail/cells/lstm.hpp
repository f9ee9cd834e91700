// The LSTM. Each gate's sum is W x + b + R h + b'. The brackets are options.
//
//   i  = sigmoid(sum [+ p c])
//   f  = sigmoid(sum [+ p c])   [or 1 - i]
//   g  = tanh(sum)
//   c' = [clip] (f c + i g)
//   o  = sigmoid(sum [+ p c'])
//   h' = [w_hr] (o tanh(c'))
#pragma once

#include "rnnkit/detail/cells/gated.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Gate kLstmGates[] = {Gate::kInput, Gate::kForget, Gate::kCandidate, Gate::kOutput};
inline constexpr Gate kPeepholeGates[] = {Gate::kInput, Gate::kForget, Gate::kOutput};

inline void describe_lstm(const Config& config, bool skips_input, CellSpec& cell) {
  const Index units = config.hidden_size;
  const Index projected = config.projection_size;
  cell.vector_width = config.peephole ? 3 * units : 0;
  add_gates(config, skips_input, kLstmGates, cell);
  add_param(cell, ParamKind::kMatrix, {projected, units}, nullptr);
  cell.first_vector_grad = CellSpec::grow(cell.grad_width, cell.vector_width);
  add_param(cell, ParamKind::kVector, {cell.vector_width, 1}, kPeepholeGates);
  cell.add_state(units);
  add_saved_values(cell, 5);  // The gates and the old c.

  add_recurrent_stage(cell, {0, 4});
  if (projected > 0) {
    Stage& projection = cell.stages.emplace_back();
    projection.weights = number_of(Param::kProjection);
    projection.bias = kNone;
    projection.gates = 1;
    projection.units = projected;
    projection.k = units;
    projection.first_grad = CellSpec::grow(cell.grad_width, projected);
    add_stage(cell, projection);
  }
  if (config.coupled_gates) {
    for (const Param param : {Param::kInputWeight, Param::kRecurrentWeight})
      cell.params.own(number_of(param)).unused_rows = {units, 2 * units};
  }
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
