// The GRU, in its two forms.
//
//   r, z = sigmoid(W x + b + R h + b')
//   n  = tanh(W x + b + r (R h + b'))    or, with the reset before,   tanh(W x + b + R (r h) + b')
//   h' = n + z (h - n)
#pragma once

#include "rnnkit/detail/cells/gated.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Gate kGruGates[] = {Gate::kReset, Gate::kUpdate, Gate::kCandidate};

inline void describe_gru(const Config& config, bool skips_input, CellSpec& cell) {
  add_gates(config, skips_input, kGruGates, cell);
  cell.reads_old_h = true;
  add_saved_values(cell, 4);  // The gates and n's R h + b'.

  if (config.gru_reset_before) {
    add_recurrent_stage(cell, {0, 2});
    add_recurrent_stage(cell, {2, 3});
    cell.state_width += config.hidden_size;  // For z.
  } else {  // r scales a part of the product, which so has gradients of its own.
    Stage& stage = add_recurrent_stage(cell, {0, 3});
    stage.first_grad = CellSpec::grow(cell.grad_width, stage.rows());
  }
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
