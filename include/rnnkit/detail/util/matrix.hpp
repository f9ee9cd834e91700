// Rows in memory, and the cache lines that they lie in.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "rnnkit/detail/util/range.hpp"

namespace rnnkit::detail {

/// Row-major. The extent travels beside it. A null matrix stands for "absent".
template <class T>
struct Matrix {
  T* data;
  Index stride;

  RNNKIT_INLINE T* row(Index index) const { return data + index * stride; }

  /// The view whose first element is this one's (row, column). Absent stays absent.
  RNNKIT_INLINE Matrix from(Index first_row, Index first_column = 0) const {
    return {data ? row(first_row) + first_column : nullptr, stride};
  }

  template <class U, class = std::enable_if_t<std::is_same_v<U, const T>>>
  RNNKIT_INLINE operator Matrix<U>() const {
    return {data, stride};
  }
};

struct Extent {
  Index rows;
  Index columns;
};

inline constexpr Index kLineBytes = 64;

/// The values in a cache line.
template <class T>
inline constexpr Index kLine = kLineBytes / Index{sizeof(T)};

inline namespace RNNKIT_ABI {

template <class T>
constexpr Index whole_lines(Index values) {
  return round_up(values, kLine<T>);
}

/// A row stride of an odd number of lines, so that the rows of a tile fall into different cache
/// sets even when the width is a power of two.
template <class T>
constexpr Index odd_lines(Index values) {
  return whole_lines<T>(values) | kLine<T>;
}

/// The bytes from `address` up to the start of a line.
inline Index gap_to_line(const void* address) {
  return static_cast<Index>((0 - reinterpret_cast<std::uintptr_t>(address)) % kLineBytes);
}

inline constexpr int kToL1 = 3, kToL2 = 2;

/// A hint, so the address may lie outside any array. That rules out pointer arithmetic.
template <int Level = kToL1>
RNNKIT_INLINE void prefetch([[maybe_unused]] const void* base, [[maybe_unused]] Index bytes) {
#if RNNKIT_GNU_EXTENSIONS
  const auto address = reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(bytes);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, Level);
#endif
}

/// What the bytes at `from` hold, whatever their type.
template <class Value>
RNNKIT_INLINE Value read(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
