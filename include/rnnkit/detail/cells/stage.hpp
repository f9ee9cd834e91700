// The one interface of a stage's function: built-in, fused or custom, forward or backward.
//
// As in spec.hpp, these types are the same under any compiler flags.
#pragma once

#include <cstdint>

#include "rnnkit/detail/cells/spec.hpp"
#include "rnnkit/types/runtime.hpp"

namespace rnnkit::detail {

/// Row 0 of each Space. Rows are padded to whole lines. The padding may hold anything, and must
/// never reach a real unit.
template <class T>
struct Spaces {
  RNNKIT_INLINE Matrix<T>& operator[](Space space) { return all[static_cast<int>(space)]; }
  RNNKIT_INLINE const Matrix<T>& operator[](Space space) const {
    return all[static_cast<int>(space)];
  }
  RNNKIT_INLINE Matrix<T> operator[](const Place& place) const {
    return (*this)[place.space].from(0, place.column);
  }
  /// As operator[], but quicker, for a space that is not absent.
  RNNKIT_INLINE Matrix<T> at(const Place& place) const {
    return {(*this)[place.space].data + place.column, (*this)[place.space].stride};
  }

  /// Moves row 0 of some spaces down.
  template <Space... Moved>
  RNNKIT_INLINE void skip(Index rows) {
    (((*this)[Moved].data = (*this)[Moved].from(rows).data), ...);
  }

  Matrix<T> all[static_cast<int>(Space::kScratch) + 1];
};

inline constexpr int kMaxActivations = 3;

template <class T>
struct Clip {
  T low;
  T high;
  bool is_set;
};

template <class T>
struct ActivationOptions {
  ActivationKind kind;
  T alpha;
  T beta;
  Clip<T> clip;  ///< On the argument.
};

template <class T>
struct CellOptions {
  ActivationOptions<T> activations[kMaxActivations];
  Clip<T> cell_clip;
  bool peephole;
  bool coupled_gates;
};

template <class T>
struct StageArgs {
  const CellSpec* cell;
  const Stage* stage;
  const CellOptions<T>* options;  ///< Set only if a built-in cell has any.
  Spaces<T> spaces;
  Range rows;
  Range units;  ///< Unless the stage needs whole rows, the function writes only these.
  /// Going forward, the stage's product from the first of those rows and units on.
  Matrix<const T> product;

  /// A fused function takes several steps of one sequence, with their products.
  struct Fused {
    Index steps;
    const T* input_weights;  ///< As Weights packs them. If null, Space::kChunk has that product.
    const T* weights;
    Matrix<T> y;  ///< Gets a copy of each new h, without padding. May be absent.
    /// So many more layers take the same steps. Their arguments follow these in an array.
    Index layers_above;
  } fused;
};

template <class T>
using StageKernel = void (*)(const StageArgs<T>&);

/// The code of one cell's functions on one instruction set. Any that a call has no use for is null.
template <class T>
struct CellKernels {
  StageKernel<T> forward[3];  ///< By Function::kernel.
  StageKernel<T> backward[3];
  StageKernel<T> fused;
  T* constants;  ///< Space::kConstants.
};

class Graph;

/// What Config::custom_cell points to. A derived class owns whatever it refers to.
struct CompiledCell {
  /// The two are virtual so that only a file that defines a cell compiles the interpreter.
  virtual void get_kernels(Isa isa, CellKernels<float>& kernels) const = 0;
  virtual void get_kernels(Isa isa, CellKernels<double>& kernels) const = 0;

  Index hidden_size = 0;
  CellSpec layers[2];           ///< The first, and those above it if it was defined for a stack.
  const Graph* graphs[2] = {};  ///< What the layers were compiled from.
  Index features = 0;           ///< A bound on the values that a row has in all the spaces.
  std::uint64_t hash = 0;

 protected:
  ~CompiledCell() = default;
};

}  // namespace rnnkit::detail
