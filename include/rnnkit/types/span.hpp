// A view of the caller's array that knows its length.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/util/compiler.hpp"
#include "rnnkit/detail/util/containers.hpp"

namespace rnnkit {

template <class T>
struct Span {
  RNNKIT_INLINE Span() noexcept = default;
  RNNKIT_INLINE Span(T* first, std::size_t size) noexcept : data(first), count(size) {}

  /// From any container with data() and size(), but no column-major or strided Eigen matrix.
  template <class Container, class Pointer = decltype(std::declval<Container&>().data()),
            class = std::enable_if_t<std::is_convertible_v<Pointer, T*> &&
                                     detail::kIsInRowOrder<std::decay_t<Container>>>>
  RNNKIT_INLINE Span(Container&& all) noexcept  // NOLINT(bugprone-forwarding-reference-overload)
      : data(all.data()), count(static_cast<std::size_t>(all.size())) {}

  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  RNNKIT_INLINE Span(const Span<U>& other) noexcept : data(other.data), count(other.count) {}

  T* data = nullptr;
  std::size_t count = 0;
};

}  // namespace rnnkit
