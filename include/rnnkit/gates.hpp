// Reading and writing one gate's matrix or bias in the flat array.
//
// `values` is row-major and holds exactly the rows and columns that param_block() gives. Gate::kAll
// takes the whole tensor.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <cstring>

#include "rnnkit/detail/plan/check_params.hpp"
#include "rnnkit/flat_layout.hpp"
#include "rnnkit/span.hpp"
#include "rnnkit/status.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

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

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
