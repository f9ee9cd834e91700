// What a cell is to the rest of the library: a description of its parameters, states and stages.
//
// A stage is a product, and a function that follows it. Either may be missing. The input stages
// depend on no state, so they take a whole chunk of rows at once. Then each step takes the other
// stages in order. stage.hpp has what their functions are given.
//
// A custom cell may be defined in a file with other compiler flags. So these types are the same in
// every file, and their members are always inlined.
#pragma once

#include <cstdint>

#include "rnnkit/detail/gemm/gemm.hpp"
#include "rnnkit/detail/util/static_vector.hpp"
#include "rnnkit/types/params.hpp"

namespace rnnkit::detail {

inline constexpr Index kMaxStates = 8;
inline constexpr Index kMaxSideInputs = 8;
inline constexpr Index kMaxProducts = 256;  ///< Counting blocks. This bounds a step's phases.

inline constexpr Index kNone = -1;

/// The flat array has the matrices of every layer, then the biases, then the vectors.
enum class ParamKind {
  kMatrix,
  kBias,    ///< A product adds it.
  kVector,  ///< The cell's functions read it, and give each row's share of its gradient.
};

/// The arrays that products and functions use. Going backward, those marked * hold gradients.
enum class Space : std::uint8_t {
  kAbsent,
  kVectors,    ///< One row for all: the parameter vectors, one after another.
  kConstants,  ///< One row for all: a line for each.
  // With a row for each row of the chunk:
  kX,  ///< *
  kSideInputs,
  kOldH,
  kH,
  kDy,
  kSaved,  ///< Absent unless the pass saves every step.
  kChunk,  ///< * What the input stages leave for later.
  // With a row for each slot:
  kStates,  ///< * Updated in place.
  kStep,    ///< * What a step's stages leave for each other.
  /// For the values of one function, with a row for each that it is given.
  kScratch,
};

/// Where some values start in each row of an array.
struct Place {
  Space space;
  Index column;
};

/// One parameter tensor of a layer direction.
struct ParamSpec {
  const char* name;
  ParamKind kind;
  Index rows;  ///< 0 if the layer lacks it.
  Index columns;
  Index offset;           ///< After the values of the earlier tensors of its kind.
  const Gate* gates;      ///< What each H rows are for. May be null.
  const double* initial;  ///< What init_params fills it with; null for random values.
  /// A vector's gradient is the sum over the rows of Space::kChunk, from the column first_grad on.
  /// Each row is multiplied by the saved values at grad_factor, unless that is absent.
  Index first_grad;
  Place grad_factor;
};

struct Program;

/// What a stage runs in one pass, beside its product.
struct Function {
  int kernel;              ///< Its index in the cell's CellKernels. With 0 there is none.
  const Program* program;  ///< What a custom cell's kernel interprets.
  Index work;              ///< The multiply-adds that take as long as that does for a row.
};

/// result = weights * operand + bias, and then the function. With no gates there is no product.
struct Stage : WeightShape {
  /// Whether a function may read or write any unit of a row. Threads then share it out by rows,
  /// after the whole product. Otherwise it takes each block of units as its product is done.
  bool needs_whole_rows;
  bool adds_to_d_operand;
  bool is_only_for_dx;  ///< Whether nothing else needs d_operand.
  bool is_repeat;       ///< Whether an earlier stage has the same weights.
  Index weights;        ///< The number of a parameter. With kNone, each gate takes the operand.
  Index bias;           ///< The number of a parameter, or kNone.
  Index first_row;      ///< Of the weights and of the bias.
  /// Where the gradient of the result is in Space::kChunk. Products that are simply added together
  /// share theirs.
  Index first_grad;
  Place operand;
  Place result;
  Place output;         ///< Of a built-in function.
  Place saved_operand;  ///< For the gradient of the weights.
  Place d_operand;      ///< Absent if nothing needs it.
  Function forward;
  Function backward;
  Index k_before;        ///< The sum of the padded k of the stages before it.
  Index weights_before;  ///< The sum of their rows() times their padded k.
};

struct SideInputSpec {
  const char* name;
  Index width;
  bool is_per_sequence;
  double absent;     ///< Its every value, where a call leaves it out.
  Index column;      ///< In Space::kSideInputs.
  Index first_grad;  ///< In Space::kChunk; kNone if no gradient reaches it.
};

/// A cell's description. The first layer has one, and those above it another with the same states
/// and side inputs.
struct CellSpec {
  RNNKIT_INLINE CellSpec() = default;

  // A built-in cell's lists fit here, so describing it allocates nothing.
  SmallList<ParamSpec, 6> params;
  SmallList<Stage, 1> inputs;
  SmallList<Stage, 2> stages;
  SmallList<SideInputSpec, 1> side_inputs;
  StaticVector<Index, kMaxStates> states;         ///< Their widths. The first is h.
  StaticVector<Index, kMaxStates> state_columns;  ///< In Space::kStates.

  Index line = kLine<float>;  ///< Values are padded to multiples of this.
  // The widths of the spaces:
  Index x_width = 0;
  Index side_width = 0;
  Index vector_width = 0;
  Index state_width = 0;
  Index saved_width = 0;
  Index chunk_width = 0;
  Index step_width = 0;
  Index scratch_width = 0;
  Index grad_width = 0;         ///< Space::kChunk going backward.
  Index d_step_width = 0;       ///< Space::kStep going backward.
  Index first_vector_grad = 0;  ///< Where a built-in function puts its vectors' gradients.
  bool reads_old_h = false;     ///< Whether a backward function does.

  Index param_values[3] = {};  ///< Of each ParamKind.

  // Over the products:
  Index most_rows = 0;
  Index most_input_k = 0;
  Index most_step_k = 0;
  Index total_k = 0;
  Index total_weights = 0;

  RNNKIT_INLINE Index padded(Index width) const { return (width + line - 1) & -line; }

  /// Lengthens a row by `count`, and returns where the new values start.
  static RNNKIT_INLINE Index grow(Index& width, Index count) { return (width += count) - count; }

  /// Counts a tensor in, and returns its offset.
  RNNKIT_INLINE Index add_param(ParamKind kind, Index values) {
    return grow(param_values[static_cast<int>(kind)], values);
  }

  RNNKIT_INLINE void add_state(Index width) {
    states.push_back(width);
    state_columns.push_back(grow(state_width, padded(width)));
  }

  /// Counts a stage's product into the sums and maxima. The input stages come first.
  RNNKIT_INLINE void add(Stage& stage, bool is_input) {
    stage.is_input = is_input;
    stage.k_before = grow(total_k, padded(stage.k));
    stage.weights_before = grow(total_weights, stage.rows() * padded(stage.k));
    Index& most_k = is_input ? most_input_k : most_step_k;
    most_k = stage.k > most_k ? stage.k : most_k;
    most_rows = stage.rows() > most_rows ? stage.rows() : most_rows;
  }

  /// The input stages, and then the others.
  RNNKIT_INLINE Index stage_count() const { return inputs.size() + stages.size(); }
  RNNKIT_INLINE const Stage& stage(Index index) const {
    return index < inputs.size() ? inputs[index] : stages[index - inputs.size()];
  }
};

}  // namespace rnnkit::detail
