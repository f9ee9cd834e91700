// What a custom cell reads beside x, such as attention weights or a mask.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <cstddef>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/util/compiler.hpp"
#include "rnnkit/span.hpp"

namespace rnnkit {

/// Dense values in the call's scalar. A step input has a row for each row of x, in the batch's
/// layout, and a sequence input has one for each sequence. Give those rows once, for all layers and
/// directions to read, or L * D times over. An empty one has the value that the cell gives it.
struct SideInput {
  RNNKIT_INLINE SideInput() noexcept = default;
  RNNKIT_INLINE SideInput(const float* first, std::size_t size) noexcept
      : data(first), count(size) {}
  RNNKIT_INLINE SideInput(const double* first, std::size_t size) noexcept
      : data(first), count(size), is_double(true) {}

  /// From any container that a Span takes.
  template <class Container,
            class Scalar = std::remove_pointer_t<decltype(std::declval<const Container&>().data())>,
            class = std::enable_if_t<std::is_constructible_v<Span<Scalar>, const Container&>>>
  RNNKIT_INLINE SideInput(const Container& all) noexcept
      : SideInput(all.data(), static_cast<std::size_t>(all.size())) {}

  const void* data = nullptr;
  std::size_t count = 0;
  bool is_double = false;
};

}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
