// Half-open ranges of indices, and ways to cut them.
#pragma once

#include <algorithm>
#include <utility>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit::detail {

/// It lies outside RNNKIT_ABI because a CellSpec holds some, under any compiler flags.
struct Range {
  Index begin;
  Index end;

  RNNKIT_INLINE Index size() const { return end - begin; }
  RNNKIT_INLINE bool empty() const { return end <= begin; }
  RNNKIT_INLINE bool contains(Index index) const { return begin <= index && index < end; }

  /// At most `count` indices, from `first` on.
  RNNKIT_INLINE Range block(Index first, Index count) const {
    return {first, std::min(first + count, end)};
  }
  RNNKIT_INLINE Range operator&(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
};

inline namespace RNNKIT_ABI {

/// Estimates and bounds are worked out in double, which cannot overflow.
inline double real(Index value) { return static_cast<double>(value); }

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index power_of_two) {
  return (value + power_of_two - 1) & -power_of_two;
}

/// One of `count` near-equal parts of some work.
struct Slice {
  Index index;
  Index count;

  /// This part of [0, total), cut only at multiples of `granule`. Its count of granules never
  /// shrinks as the total grows.
  RNNKIT_INLINE Range of(Index total, Index granule = 1) const {
    return count == 1 ? Range{0, total} : cut(total, granule);
  }
  RNNKIT_NOINLINE Range cut(Index total, Index granule) const {
    const Index granules = ceil_div(total, granule);
    const Index first = index * (granules / count) + std::min(index, granules % count);
    const Index last = first + granules / count + (index < granules % count ? 1 : 0);
    return {std::min(first * granule, total), std::min(last * granule, total)};
  }

  /// Its row and its column, if the slices form a grid that is so many across.
  RNNKIT_INLINE std::pair<Slice, Slice> in_grid(Index across) const {
    if (across == count) return {{0, 1}, *this};
    return {{index / across, count / across}, {index % across, across}};
  }
};

inline constexpr Slice kWhole = {0, 1};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
