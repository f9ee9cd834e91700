// The one interface to matrix multiplication, and the packed formats of its operands.
//
// The packed rhs is the same on every instruction set. A [k, n] matrix is cut into panels of 16
// float or 8 double columns. A panel is stored line by line, so that a tile reads one straight
// stream, and a narrow precision has more of k in each line:
//
//   full       k = 0 [c0 .. c15]
//   float16    k = 0 [c0 .. c15]  k = 1 [c0 .. c15]
//   bfloat16   likewise, as [c0 c8 c1 c9 .. c7 c15], so that a shift or a mask widens eight
//   int16      c0 [k0 k1]  c1 [k0 k1]  ...  c15 [k0 k1]
//   int8       c0 [k0 k1 k2 k3]  c1 [k0 k1 k2 k3]  ...  c15 [k0 k1 k2 k3]
//
// An integer precision quantises k in blocks of kBlockLines lines. A line with each column's scale
// comes before each block, and in int8 then one with each column's sum. A packed lhs row has the
// same blocks, each after a line with its scale.
#pragma once

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/matrix.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Precision kLastPrecision = Precision::kInt16;
inline constexpr Index kBlockLines = 128;

/// The most terms of k that are taken at a time. Changing it changes the bits of a float sum.
inline constexpr Index kMaxTerms = 1024;

inline constexpr Index kMaxPlainRows = 16;

constexpr bool is_integer(Precision precision) { return precision >= Precision::kInt8; }

constexpr bool trains(Precision precision) {
  return precision == Precision::kFull || precision == Precision::kInt16;
}

/// The values of k in a block of an integer precision.
constexpr Index block_values(Precision precision) {
  return kBlockLines * (precision == Precision::kInt8 ? 4 : 2);
}

/// The lines of a panel that come before each block.
constexpr Index header_lines(Precision precision) {
  return precision == Precision::kInt8 ? 2 : is_integer(precision) ? 1 : 0;
}

constexpr Index panel_lines(Precision precision, Index k) {
  if (precision == Precision::kFull) return k;
  const Index lines = precision == Precision::kInt8 ? ceil_div(k, 4) : ceil_div(k, 2);
  return lines + header_lines(precision) * ceil_div(lines, kBlockLines);
}

/// The floats that a packed lhs row takes in any precision: at most two bytes for each value.
constexpr Index packed_lhs_stride(Index k) {
  const Index words = ceil_div(k, 2);
  return odd_lines<float>(words + ceil_div(words, kBlockLines) * kLine<float>);
}

/// A matrix that is to be packed.
template <class T>
struct Unpacked {
  Matrix<const T> values;
  Extent extent;
  Range zero_rows = {};  ///< For pack_rhs: they may hold anything, and count as zero.
  /// What an integer precision multiplies each k by before it rounds, in whole lines. May be null.
  const T* factors = nullptr;
};

/// result = bias + lhs * rhs.
///
/// The order of each element's sum depends on k alone. That is why no result depends on how rows
/// and columns are shared out, or on what else is in the batch.
template <class T>
struct GemmArgs {
  Index m;
  Index n;  ///< Whole panels, unless the precision is one that trains.
  Index k;
  Matrix<const T> lhs;   ///< Packed.
  Matrix<const T> rhs;   ///< Packed: row p is all of panel p.
  Matrix<const T> bias;  ///< Absent, one row with stride 0, or the result itself.
  Matrix<T> result;
};

/// The kernels of one precision on one CPU.
template <class T>
struct Gemm {
  Precision precision;
  /// From [m, k]. Null where plain rows are the packed form.
  void (*pack_lhs)(const Unpacked<T>& from, Matrix<T> to);
  /// From [k, n], padded with zeros to whole panels. Null in a precision that does not train.
  void (*pack_rhs)(const Unpacked<T>& from, Matrix<T> to);
  /// From [n, k], into some columns of one panel.
  void (*pack_rhs_transposed)(const Unpacked<T>& from, T* panel, Index first_column);
  void (*run)(const GemmArgs<T>& args);
  /// Only in kFull: run() for up to kMaxPlainRows rows, by an rhs that is not packed. That is
  /// [k, n], with some rows that count as zero; or [n, k], with n at most a line.
  void (*run_plain)(const GemmArgs<T>& args, Range zero_rows) = nullptr;
  void (*run_plain_transposed)(const GemmArgs<T>& args) = nullptr;

  /// Panels that lie one after another, from that of `column` on.
  Matrix<T> panels(T* first, Index k, Index column = 0) const {
    const Index lines = panel_lines(precision, k);
    return {first + column * lines, lines * kLine<T>};
  }

  /// The packed form of `rows`: themselves, or the `room` that pack_lhs has filled.
  Matrix<const T> lhs(Matrix<const T> rows, Matrix<const T> room) const {
    return pack_lhs ? room : rows;
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
