// The one door from the drivers to vector code: a table of functions for each instruction set.
#pragma once

#include "rnnkit/detail/base/matrix.hpp"
#include "rnnkit/detail/base/range.hpp"
#include "rnnkit/detail/model/cell_options.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// result = addend + left * panels.
///
/// The order of each element's sum depends on `depth` alone. That is why no result depends on how
/// rows and columns are shared out, or on what else is in the batch.
template <class T>
struct Product {
  Extent extent;  ///< Of the result. Only whole panels run at full speed.
  Index depth;
  Matrix<const T> left;    ///< [rows, depth]
  Matrix<const T> panels;  ///< [depth, columns], packed: row p is all of panel p.
  Matrix<const T> addend;  ///< Absent, the result itself, or a bias: one row with stride 0.
  Matrix<T> result;
  const T* scales = nullptr;  ///< Of each column, for int8 panels.
};

template <class T>
using Multiply = void (*)(const Product<T>&);

// A pointwise function covers `rows` by `units`, of `all_units` that the stage has. Every matrix
// starts at the first of those rows and at unit 0, unless it says otherwise, and is padded to
// whole panels: lanes of padding may hold anything, and never reach a real unit.

template <class T>
struct Pointwise {
  Index rows;
  Range units;
  Index all_units;
  const CellOptions<T>* options;  ///< Only for a general cell.
  const T* peephole;              ///< Not padded. Null if the cell has none.
  Matrix<const T> old_h;          ///< Going backward, only for a cell with a bypass.
};

template <class T>
struct ForwardPointwise : Pointwise<T> {
  Matrix<const T> input_sums;  ///< w_ih x + b_ih, in packed columns.
  Matrix<const T> stage_sums;  ///< The stage's product, likewise, from the first of `units`.
  Index input_gates;           ///< How many lie side by side in the first,
  Index stage_gates;           ///< and in the second.
  Matrix<T> output;            ///< The next stage's operand, or from the last stage h.
  Matrix<T> c;                 ///< Updated in place. It also carries a value between stages.
  Matrix<T> saved;             ///< The cell's saved values, one after another. Absent in inference.
};

template <class T>
struct BackwardPointwise : Pointwise<T> {
  Matrix<const T> saved;
  Matrix<const T> d_output;  ///< From the next stage, or for the last stage from the layer above.
  bool is_last_stage;
  Matrix<T> dh;      ///< From the next step. A cell with a bypass leaves the old h's share here.
  Matrix<T> dc;      ///< Updated in place.
  Matrix<T> deltas;  ///< Not padded: gate after gate, as in the rows of the weights.
};

template <class T>
struct StageFunctions {
  void (*forward)(const ForwardPointwise<T>&);
  void (*backward)(const BackwardPointwise<T>&);
};

/// A plain cell has its activations compiled in. A general one reads them, and its other options,
/// at run time.
template <class T>
struct CellFunctions {
  StageFunctions<T> plain[kStagePlaces];
  StageFunctions<T> general[kStagePlaces];
};

template <class T>
struct KernelTable {
  /// `extent` is that of `from`, and nothing outside it is read.
  using Move = void (*)(Matrix<const T> from, Matrix<T> to, Extent extent);

  Multiply<T> multiply;  ///< By panels in full precision.
  Move copy;             ///< An absent `from` is zero.
  Move add;
  Move transpose;
  Move copy_to_panels;                                             ///< Padded with zeros.
  void (*sum_rows)(Matrix<const T> from, Extent extent, T* sums);  ///< One for each column.
  CellFunctions<T> cells[kCellCount];                              ///< In the order of kCells.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
