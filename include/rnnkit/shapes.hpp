// What a model takes and gives, for a host that allocates its tensors without knowing the cell.
// Each answer is empty, or 0, for an invalid config.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <string>
#include <vector>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/front/check_config.hpp"

namespace rnnkit {

struct SideInputShape {
  std::string name;
  Index width = 0;
  bool is_per_sequence = false;  ///< Otherwise it has a row for each row of x.
};

inline namespace RNNKIT_ABI {

/// The features of y.
inline Index output_width(const Config& config) noexcept {
  return detail::check_config(config).ok() ? detail::Model(config).layer_width() : 0;
}

/// The widths of h, c and any further states.
inline std::vector<Index> state_widths(const Config& config) {
  if (!detail::check_config(config).ok()) return {};
  const detail::Model model(config);
  return {model.cell().states.begin(), model.cell().states.end()};
}

/// A custom cell's side inputs, in the order of Batch::side_inputs.
inline std::vector<SideInputShape> side_input_shapes(const Config& config) {
  std::vector<SideInputShape> shapes;
  if (!detail::check_config(config).ok()) return shapes;
  const detail::Model model(config);
  for (const detail::SideInputSpec& side : model.cell().side_inputs)
    shapes.push_back({side.name, side.width, side.is_per_sequence});
  return shapes;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
