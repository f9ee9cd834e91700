// From a Config to the description of its cell. builtin.inc does the same for the equations.
#pragma once

#include "rnnkit/detail/cells/gru.hpp"
#include "rnnkit/detail/cells/lstm.hpp"
#include "rnnkit/detail/cells/vanilla.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Cell kLastCell = Cell::kCustom;

/// `cell` has its line and its x_width, and nothing else.
inline void describe_builtin(const Config& config, bool skips_input, CellSpec& cell) {
  switch (config.cell) {
    case Cell::kLstm: return describe_lstm(config, skips_input, cell);
    case Cell::kGru: return describe_gru(config, skips_input, cell);
    default: return describe_vanilla(config, skips_input, cell);
  }
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
