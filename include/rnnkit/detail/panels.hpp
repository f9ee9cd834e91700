// The packed format of a product's right-hand side. It is the same on every instruction set.
//
// A [depth, columns] matrix is cut into panels, each one cache line wide and stored row by row, so
// that the tile kernel reads one straight stream:
//
//   panel 0: k = 0 [c0 .. c15]  k = 1 [c0 .. c15]  ...   panel 1: k = 0 [c16 .. c31]  ...
//
// In the forward pass the columns are gates, and a block of units has all its gates side by side,
// so that neighbouring panels finish those units. The last block is half as wide if its units fit,
// which spares small models most of their padding. For an LSTM with 20 units, in float:
//
//   | i 0..15 | f 0..15 | g 0..15 | o 0..15 | i 16..23  f 16..23 | g 16..23  o 16..23 |
#pragma once

#include "rnnkit/detail/matrix.hpp"
#include "rnnkit/detail/range.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Index kLineBytes = 64;

template <class T>
inline constexpr Index kPanelWidth = kLineBytes / Index{sizeof(T)};

template <class T>
constexpr Index whole_panels(Index columns) {
  return round_up(columns, kPanelWidth<T>);
}

/// Panels of this depth that lie one after another, from that of `column` on.
template <class T>
Matrix<T> panels_from(T* first, Index depth, Index column = 0) {
  return {first + column * depth, depth * kPanelWidth<T>};
}

/// The width of the block that starts at `first_unit`, of `units` in all.
template <class T>
constexpr Index block_width(Index first_unit, Index units) {
  return units - first_unit <= kPanelWidth<T> / 2 ? kPanelWidth<T> / 2 : kPanelWidth<T>;
}

/// The packed columns of a range of units that starts on a block.
template <class T>
constexpr Index gate_columns(Index gates, Index units) {
  return whole_panels<T>(gates * round_up(units, kPanelWidth<T> / 2));
}

/// A row stride for scratch matrices: an odd number of lines, so that the rows of a tile fall into
/// different cache sets even when the width is a power of two.
template <class T>
constexpr Index scratch_stride(Index columns) {
  return whole_panels<T>(columns) | kPanelWidth<T>;
}

/// For rows of packed gate columns, which a full-width vector reads half a panel beyond.
template <class T>
constexpr Index sums_stride(Index gates, Index units) {
  return scratch_stride<T>(gate_columns<T>(gates, units) + kPanelWidth<T> / 2);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
