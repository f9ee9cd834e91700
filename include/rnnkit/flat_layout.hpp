// Finding tensors and gates in the flat array that params.hpp describes.
//
// `direction` is an index below D: 0 for the only direction or the forward one, 1 for the reverse.
#pragma once

#include <cstddef>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/checks/config.hpp"
#include "rnnkit/detail/model/tensor_blocks.hpp"
#include "rnnkit/params.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

/// The length of the flat array; 0 for an invalid config.
inline std::size_t param_count(const Config& config) noexcept {
  if (!detail::check_config(config).ok()) return 0;
  return static_cast<std::size_t>(detail::flat_count(detail::Model(config)));
}

/// A tensor, or one gate's rows of it; empty if the model has no such thing.
inline Block param_block(const Config& config, Index layer, Index direction, Param param,
                         Gate gate = Gate::kAll) noexcept {
  if (!detail::check_config(config).ok()) return {};
  return detail::find_block(detail::Model(config), {layer, direction, param, gate});
}

/// Pointers into `flat`; null for what the model does not have.
template <class Scalar>
LayerParams<Scalar> layer_params(const Config& config, Scalar* flat, Index layer,
                                 Index direction) noexcept {
  if (!flat || !detail::check_config(config).ok()) return {};
  const detail::Model model(config);
  if (!detail::has_lane(model, layer, direction)) return {};
  return detail::flat_tensors(model, flat, layer, direction);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
