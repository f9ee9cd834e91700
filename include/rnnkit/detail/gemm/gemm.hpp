// The one interface to matrix multiplication, and the packed formats of its operands.
//
// A [k, n] rhs is cut into panels of 16 float or 8 double columns. A panel is stored line by line,
// so that a tile reads one straight stream, and a narrow precision has more of k in each line:
//
//   full       k = 0 [c0 .. c15]
//   float16    k = 0 [c0 .. c15]  k = 1 [c0 .. c15]
//   bfloat16   likewise, as [c0 c8 c1 c9 .. c7 c15], so that a shift or a mask widens eight
//   int16      c0 [k0 k1]  c1 [k0 k1]  ...  c15 [k0 k1]
//   int8       c0 [k0 k1 k2 k3]  c1 [k0 k1 k2 k3]  ...  c15 [k0 k1 k2 k3]
//
// On a CPU with Arm's smmla, two lines of int8 are c0 [k0 .. k7]  c1 [k0 .. k7] ... instead. All
// the Gemms of a precision on one CPU have the same panels, so prepacked weights serve any of them.
//
// An integer precision quantises k in blocks of kBlockLines lines. A line with each column's scale
// comes before each block, and in int8 then one with each column's sum. A packed lhs row has the
// same blocks, each after a line with its scale.
#pragma once

#include "rnnkit/detail/util/matrix.hpp"

namespace rnnkit::detail {

/// A layer's weights as the caller has them: [gates * units, k], gate after gate.
struct WeightShape {
  Index gates;
  Index units;
  Index k;
  Range unused_rows;  ///< They may hold anything, and their gradient is zero.
  bool is_input;      ///< Whether they multiply a whole chunk's rows at once.

  RNNKIT_INLINE Index rows() const { return gates * units; }
};

inline namespace RNNKIT_ABI {

inline constexpr Index kBlockLines = 128;

/// The most terms of k that are taken at a time. Changing it changes the bits of a float sum.
inline constexpr Index kMaxTerms = 1024;

/// The most rows that are multiplied by weights that are not packed.
inline constexpr Index kMaxUnpackedRows = 16;

/// How a Gemm packs its operands, and so how large they are.
struct Packing {
  bool has_panels;
  int k_shift;         ///< A line of a panel holds 2^k_shift values of k.
  Index header_lines;  ///< Before each block of a panel. Only integers have any.
  Index lhs_bytes;     ///< For each value of a packed lhs row. With 0 the lhs is not packed.
  /// Rows of the lhs are packed in groups of so many, which nothing may part.
  Index row_group = 1;

  constexpr bool is_integer() const { return header_lines > 0; }
  /// The values of k in a block of an integer precision.
  constexpr Index block_values() const { return kBlockLines << k_shift; }
  /// The floats that such a block takes with its header, in a panel and in an lhs row.
  constexpr Index rhs_block() const { return (header_lines + kBlockLines) * kLine<float>; }
  constexpr Index lhs_block() const { return kLine<float> + block_values() * lhs_bytes / 4; }

  /// Without the headers. Int8 has whole pairs of lines.
  constexpr Index term_lines(Index k) const {
    return round_up(((k - 1) >> k_shift) + 1, k_shift == 2 ? 2 : 1);
  }
  constexpr Index panel_lines(Index k) const {
    const Index lines = has_panels ? term_lines(k) : 0;
    return is_integer() ? lines + header_lines * ceil_div(lines, kBlockLines) : lines;
  }
  /// AMX takes 64 values at a time.
  constexpr Index lhs_stride(Index k) const {
    const Index blocks = ((k - 1) >> k_shift) / kBlockLines + 1;
    return odd_lines<float>(round_up(k, kLineBytes) * lhs_bytes / 4 + blocks * kLine<float>);
  }
};

// has_panels, k_shift, header_lines, lhs_bytes
inline constexpr Packing kNoPacking = {false, 0, 0, 0};
inline constexpr Packing kFullPacking = {true, 0, 0, 0};
inline constexpr Packing kHalfPacking = {true, 1, 0, 0};
inline constexpr Packing kInt8Packing = {true, 2, 2, 2};
inline constexpr Packing kInt16Packing = {true, 1, 1, 2};  ///< No other has a larger lhs.

/// The most that any Gemm of a precision needs. It sizes the buffers, which serve every CPU.
inline const Packing& largest_packing(Precision precision) {
  static constexpr Packing kAll[] = {kFullPacking, kHalfPacking, kHalfPacking, kInt8Packing,
                                     kInt16Packing};
  return kAll[static_cast<int>(precision)];
}

/// What starts each block of a packed lhs row. Only int8 has more than the scale.
template <class T>
struct RowHeader {
  T scale;
  std::int32_t excess;  ///< What kInt8Zero adds to every sum of the row.
  T offset;             ///< Of its bytes.
};

/// A matrix that is to be packed.
template <class T>
struct Unpacked {
  Matrix<const T> values;
  Extent extent;
  Range zero_rows = {};  ///< Of weights: they may hold anything, and count as zero.
  /// What an integer precision multiplies each k by before it rounds, in whole lines. May be null.
  const T* factors = nullptr;
};

/// result = bias + lhs * rhs, with both operands packed as the Gemm packs them.
///
/// The order of each element's sum depends on k alone. That is why no result depends on how rows
/// and columns are shared out, or on what else is in the batch.
template <class T>
struct GemmArgs {
  Index m;
  Index n;
  Index k;
  Matrix<const T> lhs;
  Matrix<const T> rhs;   ///< Row p is all of panel p. Without panels, the caller's whole matrix.
  Matrix<const T> bias;  ///< Absent, one row with stride 0, or the result itself.
  Matrix<T> result;
  /// For a Gemm without panels: the weights' shape, and which of their units the result is for, or
  /// going backward which of their columns.
  const WeightShape* shape = nullptr;
  Range part = {};
};

/// The kernels of one arithmetic on one CPU. Any that it has no use for is null.
template <class T>
struct Gemm {
  using Run = void (*)(const GemmArgs<T>& args);
  using Pack = void (*)(const Unpacked<T>& from, Matrix<T> to);
  /// Finds the factors that gemm/balance.inc describes.
  using Balance = void (*)(const Unpacked<T>& from, T* factors, T* reciprocals);

  /// The kernels that only a program with a backward pass compiles.
  struct Backward {
    Run run = nullptr;        ///< For any n.
    Pack pack_rhs = nullptr;  ///< From [k, n], padded with zeros to whole panels.
    /// From [k, m]. It may write a whole line of rows. Without pack_lhs, it only transposes.
    Pack pack_lhs_transposed = nullptr;
    Balance balance_rows = nullptr;
  };

  Packing packing;
  Run run;  ///< For whole panels.
  /// From [n, k], into some columns of one panel.
  void (*pack_rhs_transposed)(const Unpacked<T>& from, T* panel, Index first_column) = nullptr;
  Pack pack_lhs = nullptr;  ///< From [m, k].
  Balance balance_features = nullptr;
  Backward backward = {};

  constexpr Gemm with(const Backward& kernels) const {
    return {packing, run, pack_rhs_transposed, pack_lhs, balance_features, kernels};
  }

  /// Panels that lie one after another, from that of `column` on.
  Matrix<T> panels(T* first, Index k, Index column) const {
    const Index lines = packing.panel_lines(k);
    return {first + column * lines, lines * kLine<T>};
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
