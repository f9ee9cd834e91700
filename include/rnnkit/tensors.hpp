// Views of the caller's inputs, outputs and gradients. They own nothing, and the library keeps no
// pointer after a call returns.
//
// hy may be hx, cy may be cx, dhx may be dhy and dcx may be dcy. Nothing else that a call writes
// may overlap any other argument.
#pragma once

#include <type_traits>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/base/compiler.hpp"

namespace rnnkit {

/// One row of features for each step and sequence. Features are contiguous.
template <class Scalar>
struct Sequence {
  /// Dense, in the batch's layout.
  RNNKIT_INLINE Sequence(Scalar* first = nullptr) noexcept : data(first) {}

  /// Strides count elements. They may be negative, and 0 in a view that is only read. Packed rows
  /// are all `batch` apart, whatever `step` is. `direction` is for y and dy, as in ONNX's
  /// [T, D, N, H]; 0 means P.
  RNNKIT_INLINE Sequence(Scalar* first, Index step, Index batch, Index direction = 0) noexcept
      : data(first),
        strided(true),
        step_stride(step),
        batch_stride(batch),
        direction_stride(direction) {}

  template <class U, class = std::enable_if_t<std::is_same_v<const U, Scalar>>>
  RNNKIT_INLINE Sequence(const Sequence<U>& other) noexcept
      : Sequence(other.data, other.step_stride, other.batch_stride, other.direction_stride) {
    strided = other.strided;
  }

  Scalar* data;
  bool strided = false;  ///< Otherwise it is dense, and the strides are not read.
  Index step_stride = 0;
  Index batch_stride = 0;
  Index direction_stride = 0;
};

/// One row for each layer, direction and sequence.
template <class Scalar>
struct State {
  /// Dense: [L * D, N, P] for h and [L * D, N, H] for c, whatever the batch's layout.
  RNNKIT_INLINE State(Scalar* first = nullptr) noexcept : data(first) {}

  /// `layer` steps along L * D.
  RNNKIT_INLINE State(Scalar* first, Index layer, Index batch) noexcept
      : data(first), strided(true), layer_stride(layer), batch_stride(batch) {}

  template <class U, class = std::enable_if_t<std::is_same_v<const U, Scalar>>>
  RNNKIT_INLINE State(const State<U>& other) noexcept
      : State(other.data, other.layer_stride, other.batch_stride) {
    strided = other.strided;
  }

  Scalar* data;
  bool strided = false;  ///< As in a Sequence.
  Index layer_stride = 0;
  Index batch_stride = 0;
};

// Only x is required. A null input is zero and a null output is skipped. Cells other than the LSTM
// ignore cx, cy, dcy and dcx.

template <class Scalar>
struct Inputs {
  Sequence<const Scalar> x = {};  ///< I features.
  State<const Scalar> hx = {};
  State<const Scalar> cx = {};
};

template <class Scalar>
struct Outputs {
  Sequence<Scalar> y = {};  ///< D * P features: the last layer's h.
  State<Scalar> hy = {};
  State<Scalar> cy = {};
};

/// The gradients of the loss by the Outputs, in their shapes.
template <class Scalar>
struct OutputGrads {
  Sequence<const Scalar> dy = {};
  State<const Scalar> dhy = {};
  State<const Scalar> dcy = {};
};

/// MXNet's numbers, so that a cast is safe: 2, its in-place write, is refused.
enum class GradReq {
  kNull = 0,   ///< Never touches the destination, and skips the work that only it needs.
  kWrite = 1,  ///< Never reads the destination.
  kAddTo = 3,
};

/// A destination cannot be given without a request, so no gradient is dropped by accident.
template <class View>
struct Grad {
  RNNKIT_INLINE Grad() noexcept : data(), req(GradReq::kNull) {}
  RNNKIT_INLINE Grad(View destination, GradReq request) noexcept
      : data(destination), req(request) {}

  View data;
  GradReq req;
};

/// Where its gradients by the Inputs go, in their shapes.
template <class Scalar>
struct InputGrads {
  Grad<Sequence<Scalar>> dx = {};
  Grad<State<Scalar>> dhx = {};
  Grad<State<Scalar>> dcx = {};
};

}  // namespace rnnkit
