// The vanilla cell:  h' = f(W x + b + R h + b').
#pragma once

#include "rnnkit/detail/cells/gated.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Gate kVanillaGates[] = {Gate::kCandidate};

inline void describe_vanilla(const Config& config, bool skips_input, CellSpec& cell) {
  add_gates(config, skips_input, kVanillaGates, cell);
  // The derivative of tanh or ReLU follows from h. That of any other activation needs its argument.
  add_saved_values(cell, is_general_cell(config) ? 1 : 0);
  add_recurrent_stage(cell, {0, 1});
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
