// What the compiled functions of a built-in cell are given. Such a cell has one input product, and
// one or two stages: the first multiplies the old h, and the last puts out the new one.
//
// A function takes a block of units as soon as their products are done, and threads share out the
// units. So it writes only its own units, of values that are as wide as its stage.
#pragma once

#include "rnnkit/detail/cells/cell.hpp"
#include "rnnkit/detail/cells/options.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The pre-activations of a row are in blocks of one line of units, with all their gates side by
/// side, so that neighbouring panels finish those units. The last block is half as wide if its
/// units fit, which spares small models most of their padding. For an LSTM with 20 units, in float:
///
///   | i 0..15 | f 0..15 | g 0..15 | o 0..15 | i 16..23  f 16..23 | g 16..23  o 16..23 |
template <class T>
constexpr Index block_width(Index first_unit, Index units) {
  return units - first_unit <= kLine<T> / 2 ? kLine<T> / 2 : kLine<T>;
}

/// The columns of a range of units that starts on a block.
template <class T>
constexpr Index gate_columns(Index gates, Index units) {
  return whole_lines<T>(gates * round_up(units, kLine<T> / 2));
}

/// A stage's function covers `rows` by `units`. Every matrix starts at the first of those rows and
/// at unit 0, unless it says otherwise, and is padded to whole lines: padding may hold anything,
/// and must never reach a real unit.
template <class T>
struct StageArgs {
  Index rows;
  Range units;
  Index all_units;
  const CellOptions<T>* options;  ///< Only for a general built-in cell.
  const T* vectors;               ///< One after another, without padding.
  Matrix<const T> old_h;          ///< Only if the cell reads it.
};

template <class T>
struct ForwardArgs : StageArgs<T> {
  Matrix<const T> input;      ///< The input product, in blocks of gates.
  Matrix<const T> recurrent;  ///< The stage's product, likewise, from the first of `units`.
  Index input_gates;
  Index recurrent_gates;
  Matrix<T> output;
  Matrix<T> states;  ///< Those after h, then the scratch, each padded. Updated in place.
  Matrix<T> saved;   ///< One value after another, each padded. Absent in inference.
};

template <class T>
struct BackwardArgs : StageArgs<T> {
  Matrix<const T> output;  ///< Of the last stage.
  Matrix<const T> saved;
  Matrix<const T> d_output;  ///< From the next stage, or for the last stage from the layer above.
  bool is_last_stage;
  /// From the next step: the last stage adds it to d_output. A cell that reads the old h then
  /// leaves that share of the old h's gradient here.
  Matrix<T> dh;
  Matrix<T> d_states;  ///< As `states`.
  Matrix<T> grads;     ///< The gate gradients, not padded: gate after gate, as in the weights.
  Index first_recurrent_grad;
  Index first_vector_grad;
};

template <class T>
struct StageKernels {
  void (*forward)(const ForwardArgs<T>&);
  void (*backward)(const BackwardArgs<T>&);
};

/// Some steps of one sequence through a small plain cell of one stage. Rows are padded to lines.
template <class T>
struct FusedArgs {
  Index steps;
  Index units;
  Matrix<const T> x;  ///< A row for each step, not padded; or without input weights, its product.
  Index input_width;
  const T* input_weights;  ///< Both as PackedWeights lays them out.
  const T* weights;
  const T* old_h;
  T* states;  ///< h, which may be old_h, and then the others. Updated in place.
  Matrix<T> output;
  Matrix<T> y;  ///< A copy of the output that is not padded. May be absent.
};

template <class T>
using FusedKernel = void (*)(const FusedArgs<T>&);

template <class T>
struct CellKernels {
  const StageKernels<T>* stages;
  FusedKernel<T> fused;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
