// Reading and writing one gate's matrix or bias in the flat array.
//
// `values` is row-major and holds exactly the rows and columns that param_block() gives. Gate::kAll
// takes the whole tensor.
#pragma once

#include <cstring>

#include "rnnkit/detail/checks/gate.hpp"
#include "rnnkit/flat_layout.hpp"
#include "rnnkit/span.hpp"
#include "rnnkit/status.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

template <class T>
Status read_gate(const Config& config, Span<const T> flat, Index layer, Index direction,
                 Param param, Gate gate, Span<T> values) noexcept {
  RNNKIT_RETURN_IF_ERROR(
      detail::check_gate<T>(config, flat, {layer, direction, param, gate}, values));
  const Block block = param_block(config, layer, direction, param, gate);
  std::memmove(values.data, flat.data + block.offset, values.count * sizeof(T));
  return {};
}

template <class T>
Status write_gate(const Config& config, Span<T> flat, Index layer, Index direction, Param param,
                  Gate gate, Span<const T> values) noexcept {
  RNNKIT_RETURN_IF_ERROR(
      detail::check_gate<T>(config, flat, {layer, direction, param, gate}, values));
  const Block block = param_block(config, layer, direction, param, gate);
  std::memmove(flat.data + block.offset, values.data, values.count * sizeof(T));
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
