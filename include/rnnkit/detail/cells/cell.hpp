// What a cell is to the rest of the library: a description of its parameters, states and stages.
//
// A stage is a product, and a function that follows it. The input stages depend on no state, so
// they take a whole chunk of rows at once. Then each step takes the other stages in turn. A
// built-in cell has compiled functions (stage_args.hpp), and a custom one has programs
// (program.hpp).
//
// A custom cell may be defined in a file with other compiler flags. So these types are the same in
// every file, and their members are always inlined.
#pragma once

#include <cstdint>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/matrix.hpp"
#include "rnnkit/detail/util/static_vector.hpp"
#include "rnnkit/types/params.hpp"

namespace rnnkit::detail {

inline constexpr Index kMaxStates = 8;
inline constexpr Index kMaxSideInputs = 8;
inline constexpr Index kMaxProducts = 256;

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
  kSaved,  ///< Absent in inference.
  kChunk,  ///< * What the input stages leave for later.
  // With a row for each slot:
  kStates,  ///< * Updated in place.
  kStep,    ///< * What a step's stages leave for each other.
  /// For the values of one function.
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
  const Gate* gates;      ///< What each H rows are for. May be null.
  Range unused_rows;      ///< They may hold anything, and the cell gives them a gradient of zero.
  const double* initial;  ///< What init_params fills it with; null for random values.
  /// A vector's gradient is the sum over the rows of Space::kChunk from this column,
  Index first_grad;
  Place grad_factor;  ///< each times the saved values here, unless that is absent.
};

/// result = weights * operand + bias, with `gates` values for each of `units`.
struct Product {
  /// The number of a parameter. With kNone, each gate takes the operand itself; and with no gates
  /// either, the stage has no product.
  Index weights;
  Index bias;       ///< Likewise, or kNone.
  Index first_row;  ///< Of both.
  Index gates;
  Index units;
  Index k;  ///< The width of the operand.
  /// Where the gradient of the result is in Space::kChunk. Products that are simply added together
  /// share theirs.
  Index first_grad;
  Place operand;
  Place result;
  Place saved_operand;  ///< For the gradient of the weights.
  Place d_operand;      ///< Absent if nothing needs it.
  bool adds_to_d_operand;
  bool is_only_for_dx;  ///< Whether nothing else needs d_operand.
  bool is_repeat;       ///< Whether an earlier product has the same weights.
  // CellSpec::add() sets these:
  bool is_input;
  Index k_before;        ///< The sum over the products before it, each padded,
  Index weights_before;  ///< and likewise of rows() times that.

  RNNKIT_INLINE Index rows() const { return gates * units; }
};

struct Instruction;

/// A function of a custom cell. It may be empty.
struct Program {
  const Instruction* begin;
  const Instruction* end;
  Index scratch_width;
};

struct Stage : Product {
  Program forward;
  Program backward;
};

struct SideInputSpec {
  const char* name;
  Index width;
  bool is_per_sequence;
  double absent;     ///< Its every value, where a call leaves it out.
  Index column;      ///< In Space::kSideInputs.
  Index first_grad;  ///< In Space::kChunk; kNone if no gradient reaches it.
};

/// The first layer and those above it each have their own, with the same states and side inputs.
struct CellSpec {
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
  Index grad_width = 0;         ///< Space::kChunk going backward,
  Index d_step_width = 0;       ///< and Space::kStep.
  Index first_vector_grad = 0;  ///< For a built-in cell's functions.
  bool reads_old_h = false;     ///< In a backward function.

  // Over the products:
  Index most_rows = 0;
  Index most_input_k = 0;
  Index most_step_k = 0;
  Index total_k = 0;
  Index total_weights = 0;

  RNNKIT_INLINE Index padded(Index width) const { return (width + line - 1) & -line; }

  /// Lengthens a row by `count`, and returns where the new values start.
  static RNNKIT_INLINE Index grow(Index& width, Index count) { return (width += count) - count; }

  RNNKIT_INLINE void add_state(Index width) {
    states.push_back(width);
    state_columns.push_back(grow(state_width, padded(width)));
  }

  /// Counts a product in. Those of the input stages come first.
  RNNKIT_INLINE void add(Product& product, bool is_input) {
    product.is_input = is_input;
    product.k_before = grow(total_k, padded(product.k));
    product.weights_before = grow(total_weights, product.rows() * padded(product.k));
    Index& most_k = is_input ? most_input_k : most_step_k;
    most_k = product.k > most_k ? product.k : most_k;
    most_rows = product.rows() > most_rows ? product.rows() : most_rows;
  }

  /// The input stages, and then the others.
  RNNKIT_INLINE Index stage_count() const { return inputs.size() + stages.size(); }
  RNNKIT_INLINE const Stage& stage(Index index) const {
    return index < inputs.size() ? inputs[index] : stages[index - inputs.size()];
  }
};

}  // namespace rnnkit::detail
