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
//
// Narrow weights have the same panels, with more of the depth in each line:
//
//   float16    k = 0 [c0 .. c15]  k = 1 [c0 .. c15]
//   bfloat16   likewise, as [c0 c8 c1 c9 .. c7 c15], so that a shift or a mask widens eight
//   int8       c0 [k0 k1 k2 k3]  c1 [k0 k1 k2 k3]  ...  c15 [k0 k1 k2 k3]
#pragma once

#include <cstdint>

#include "rnnkit/detail/base/cache.hpp"
#include "rnnkit/detail/base/matrix.hpp"
#include "rnnkit/detail/base/range.hpp"
#include "rnnkit/precision.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
inline constexpr Index kPanelWidth = kLineBytes / Index{sizeof(T)};

template <class T>
constexpr Index whole_panels(Index columns) {
  return round_up(columns, kPanelWidth<T>);
}

/// The bits of a narrow weight.
enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

/// An int8 weight is stored plus this, since x86 multiplies an unsigned byte by a signed one.
inline constexpr int kInt8Zero = 128;
inline constexpr int kInt8Max = 127;
/// The int8 values of one column that lie side by side, in the room of a float.
inline constexpr Index kQuad = 4;

/// Four values of an int8 product's left operand: each is its byte times its pair's multiplier.
struct LeftQuad {
  std::int8_t bytes[kQuad];
  std::int16_t multipliers[kQuad / 2];
};

/// Every int8 product rounds its left operand anew, which takes as long as multiplying it by some
/// thirty columns. So the work of a step is cut no finer than this many units, if it can be helped.
inline constexpr Index kInt8UnitsAtOnce = 512;

/// The lines that a panel of this depth takes.
constexpr Index panel_lines(Precision precision, Index depth) {
  if (precision == Precision::kFull) return depth;
  return precision == Precision::kInt8 ? ceil_div(depth, kQuad) : ceil_div(depth, 2);
}

/// Panels of this many lines that lie one after another, from that of `column` on.
template <class T>
Matrix<T> panels_from(T* first, Index lines, Index column = 0) {
  return {first + column * lines, lines * kPanelWidth<T>};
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

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
