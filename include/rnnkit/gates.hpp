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

template <class Scalar>
Status read_gate(const Config& config, Span<const Scalar> flat, Index layer, Index direction,
                 Param param, Gate gate, Span<Scalar> values) noexcept {
  RNNKIT_RETURN_IF_ERROR(
      detail::check_gate<Scalar>(config, flat, {layer, direction, param, gate}, values));
  const Block block = param_block(config, layer, direction, param, gate);
  std::memmove(values.data, flat.data + block.offset, values.count * sizeof(Scalar));
  return {};
}

template <class Scalar>
Status write_gate(const Config& config, Span<Scalar> flat, Index layer, Index direction,
                  Param param, Gate gate, Span<const Scalar> values) noexcept {
  RNNKIT_RETURN_IF_ERROR(
      detail::check_gate<Scalar>(config, flat, {layer, direction, param, gate}, values));
  const Block block = param_block(config, layer, direction, param, gate);
  std::memmove(flat.data + block.offset, values.data, values.count * sizeof(Scalar));
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
