// Finding, reading and writing tensors and gates in the flat array that types/params.hpp describes.
//
// `direction` is an index below D: 0 for the only direction or the forward one, 1 for the reverse.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "rnnkit/detail/front/check_params.hpp"
#include "rnnkit/detail/util/hash.hpp"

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

/// A tensor by its name, such as "w_ih" or one that a custom cell has given; or else empty.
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

/// Copies one gate's rows, or with Gate::kAll the whole tensor. `values` is row-major and holds
/// exactly the rows and columns that param_block() gives.
template <class Scalar>
Status read_gate(const Config& config, Span<const Scalar> flat, Index layer, Index direction,
                 Param param, Gate gate, Span<Scalar> values) noexcept {
  Index offset = 0;
  RNNKIT_RETURN_IF_ERROR(
      detail::locate_gate<Scalar>(config, flat, {layer, direction, param, gate}, values, offset));
  std::memmove(values.data, flat.data + offset, values.count * sizeof(Scalar));
  return {};
}

template <class Scalar>
Status write_gate(const Config& config, Span<Scalar> flat, Index layer, Index direction,
                  Param param, Gate gate, Span<const Scalar> values) noexcept {
  Index offset = 0;
  RNNKIT_RETURN_IF_ERROR(
      detail::locate_gate<Scalar>(config, flat, {layer, direction, param, gate}, values, offset));
  std::memmove(flat.data + offset, values.data, values.count * sizeof(Scalar));
  return {};
}

/// Fills the flat array from PyTorch's distribution: every tensor is uniform within 1 / sqrt(H),
/// but for a custom cell's vectors that have an initial value. A seed gives the same values on
/// every platform, in float and in double.
template <class Scalar>
Status init_params(const Config& config, Span<Scalar> flat, std::uint64_t seed) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_config(config));
  const detail::Model model(config);
  RNNKIT_RETURN_IF_ERROR(detail::check_flat("flat", model, flat.data, flat.count));
  // Every value is a multiple of 2^-24, so no flag or rounding mode can change it.
  const Index squared_bound = (Index{1} << 48) / config.hidden_size;
  const auto bound = static_cast<Index>(std::sqrt(static_cast<double>(squared_bound)));
  const auto choices = static_cast<std::uint64_t>(2 * bound + 1);
  for (std::size_t index = 0; index < flat.count; ++index) {
    const Index multiple = static_cast<Index>(detail::draw(seed, index) % choices) - bound;
    flat.data[index] = static_cast<Scalar>(multiple) * Scalar{0x1p-24};
  }
  for (Index index = 0; index < model.layer_directions(); ++index) {
    const auto& params = model.cell_of(index).params;
    for (Index number = 0; number < params.size(); ++number) {
      if (!params[number].initial) continue;
      const Block block = model.flat_block(index, number);
      for (Index row = 0; row < block.rows; ++row)
        flat.data[block.offset + row] = static_cast<Scalar>(*params[number].initial);
    }
  }
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
