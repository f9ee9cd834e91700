// The rules of a Config. Within its limits, no size that depends on it alone overflows an Index.
#pragma once

#include "rnnkit/config.hpp"
#include "rnnkit/detail/errors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Status check_config(const Config& config) {
  if (config.cell == Cell::kUnset) return invalid({"cell is not set"});
  RNNKIT_RETURN_IF_ERROR(check_enum("cell", config.cell, Cell::kGru));
  RNNKIT_RETURN_IF_ERROR(check_size("input_size", config.input_size, 1, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_size("hidden_size", config.hidden_size, 1, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_size("num_layers", config.num_layers, 1, kMaxLayers));
  return check_enum("direction", config.direction, Direction::kBidirectional);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
