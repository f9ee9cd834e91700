// Finding tensors and gates in the flat array that params.hpp describes.
//
// `direction` is an index below D: 0 for the only direction or the forward one, 1 for the reverse.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <cstddef>
#include <string>
#include <vector>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/plan/check_config.hpp"
#include "rnnkit/detail/plan/params.hpp"
#include "rnnkit/params.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

/// The length of the flat array; 0 for an invalid config.
inline std::size_t param_count(const Config& config) noexcept {
  if (!detail::check_config(config).ok()) return 0;
  return static_cast<std::size_t>(detail::Model(config).flat_count());
}

/// A tensor, or one gate's rows of it; empty if the model has no such thing.
inline Block param_block(const Config& config, Index layer, Index direction, Param param,
                         Gate gate = Gate::kAll) noexcept {
  if (!detail::check_config(config).ok()) return {};
  return detail::find_block(detail::Model(config), {layer, direction, param, gate});
}

/// Likewise by a tensor's name, such as "w_ih" or one that a custom cell has given.
inline Block named_block(const Config& config, Index layer, Index direction,
                         const char* name) noexcept {
  if (!name || !detail::check_config(config).ok()) return {};
  return detail::find_block(detail::Model(config), layer, direction, name);
}

/// The tensors of one direction of a layer; for a custom cell, in the order in which its definition
/// first uses them. Unlike the others here, it allocates.
inline std::vector<std::string> param_names(const Config& config, Index layer = 0) {
  std::vector<std::string> names;
  if (!detail::check_config(config).ok() || layer < 0 || layer >= config.num_layers) return names;
  const detail::Model model(config);
  for (const detail::ParamSpec& param : model.cell(layer).params) {
    if (param.rows > 0) names.emplace_back(param.name);
  }
  return names;
}

/// Pointers into `flat`; null for what the model does not have.
template <class Scalar>
LayerParams<Scalar> layer_params(const Config& config, Scalar* flat, Index layer,
                                 Index direction) noexcept {
  if (!flat || !detail::check_config(config).ok()) return {};
  const detail::Model model(config);
  LayerParams<Scalar> tensors;
  for (const Param param : detail::kParams) {
    const Block block = detail::find_block(model, {layer, direction, param});
    if (block.rows > 0) detail::member(tensors, param) = flat + block.offset;
  }
  return tensors;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
