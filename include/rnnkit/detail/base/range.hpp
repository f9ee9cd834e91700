// Half-open ranges of indices, and ways to cut them.
#pragma once

#include <algorithm>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/base/compiler.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index power_of_two) {
  return (value + power_of_two - 1) & -power_of_two;
}

struct Range {
  Index begin;
  Index end;

  Index size() const { return end - begin; }
  bool empty() const { return end <= begin; }

  /// At most `count` indices, from `first` on.
  Range piece(Index first, Index count) const { return {first, std::min(first + count, end)}; }
};

/// One of `count` near-equal parts.
struct Share {
  Index index;
  Index count;

  /// This part of [0, total), cut only at multiples of `granule`. Its count of granules never
  /// shrinks as the total grows.
  RNNKIT_INLINE Range of(Index total, Index granule = 1) const {
    if (count == 1) return {0, total};
    const Index granules = ceil_div(total, granule);
    const auto start = [&](Index part) {
      return std::min((part * (granules / count) + std::min(part, granules % count)) * granule,
                      total);
    };
    return {start(index), start(index + 1)};
  }
};

/// Calls work(piece) for consecutive pieces of at most `count` indices.
template <class Work>
void for_each_piece(Range range, Index count, const Work& work) {
  for (Index first = range.begin; first < range.end; first += count) {
    work(range.piece(first, count));
  }
}

/// Likewise, but an empty range is one empty piece: with no steps, states still pass through.
template <class Work>
RNNKIT_INLINE void first_to_last(Range range, Index count, const Work& work) {
  Index first = range.begin;
  do {
    work(range.piece(first, count));
    first += count;
  } while (first < range.end);
}

/// The same pieces as first_to_last, in reverse.
template <class Work>
void last_to_first(Range range, Index count, const Work& work) {
  for (Index index = std::max<Index>(ceil_div(range.size(), count), 1); index-- > 0;) {
    work(range.piece(range.begin + index * count, count));
  }
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
