// The row strides of our own matrices.
#pragma once

#include "rnnkit/detail/kernels/panels.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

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
