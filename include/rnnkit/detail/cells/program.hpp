// A custom cell, compiled: its descriptions, and the instructions of its functions.
#pragma once

#include <cstdint>
#include <type_traits>

#include "rnnkit/detail/cells/cell.hpp"
#include "rnnkit/types/runtime.hpp"

namespace rnnkit::detail {

/// The operands are a, b, c and d; g is a gradient, and y the result that it is the gradient of.
enum class Op : std::uint8_t {
  // Element by element:
  kCopy,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMultiplyAdd,  ///< a b + c
  kMin,
  kMax,
  kSelect,  ///< a <= b ? c : d
  kExp,
  kLog,
  kSqrt,
  kSigmoid,
  kTanh,
  kActivation,
  kSigmoidGrad,     ///< From g and y.
  kTanhGrad,        ///< Likewise.
  kActivationGrad,  ///< From g and the argument.
  // Over a row:
  kBroadcast,  ///< One value, to a line.
  kSum,
  kLayerNorm,  ///< The normalised row, and after it the factor that scaled it.
  kRmsNorm,
  kLayerNormGrad,  ///< From g and all of y.
  kRmsNormGrad,
  // These are only in a graph, and need no instruction:
  kX,
  kState,
  kStepInput,
  kSequenceInput,
  kVector,
  kConstant,
  kPlace,  ///< What the driver, or the forward pass, has left somewhere.
  kSlice,
  kDetach,
  kConcat,
  kProduct,
  kUpdate,  ///< The new value b of the state a.
};

struct Operand {
  Place place;
  Index mask;  ///< For an index into the row: 0 for a line of copies of one value, or else -1.
};

struct Instruction {
  Op op;
  Index width;  ///< Of the first operand.
  Place result;
  Operand operands[4];
  Activation activation;  ///< Without defaults. A norm has its epsilon in alpha.
};

/// The first row in hand, in each space.
template <class T>
struct Spaces {
  RNNKIT_INLINE Matrix<T>& operator[](Space space) { return all[static_cast<int>(space)]; }
  RNNKIT_INLINE Matrix<T> operator[](const Place& place) const {
    return all[static_cast<int>(place.space)].from(0, place.column);
  }
  /// For a space that is not absent.
  RNNKIT_INLINE T* row(const Place& place, Index index) const {
    return all[static_cast<int>(place.space)].row(index) + place.column;
  }
  RNNKIT_INLINE Index stride(const Place& place) const {
    return all[static_cast<int>(place.space)].stride;
  }

  Matrix<T> all[static_cast<int>(Space::kScratch) + 1] = {};
};

template <class T>
using Interpreter = void (*)(const Program& program, const Spaces<T>& spaces, Range rows);

/// What depends on the scalar.
template <class T>
struct ScalarParts {
  T* constants;
  /// Only a file that defines a cell compiles the interpreter.
  Interpreter<T> (*interpreter_for)(Isa isa);
};

class Graph;

/// What Config::custom_cell points to. A derived class owns whatever it refers to.
struct CompiledCell {
  template <class T>
  RNNKIT_INLINE const ScalarParts<T>& parts() const {
    if constexpr (std::is_same_v<T, float>) {
      return float_parts;
    } else {
      return double_parts;
    }
  }

  Index hidden_size = 0;
  CellSpec layers[2];           ///< The first, and those above it if it was defined for a stack.
  const Graph* graphs[2] = {};  ///< From which those were compiled.
  Index features = 0;           ///< A bound on the values that a row has in all the spaces.
  std::uint64_t hash = 0;
  ScalarParts<float> float_parts = {};
  ScalarParts<double> double_parts = {};
};

}  // namespace rnnkit::detail
