// Views of the caller's inputs, outputs and gradients. They own nothing, and the library keeps no
// pointer after a call returns.
//
// hy may be hx, cy may be cx, dhx may be dhy and dcx may be dcy. In one direction, y may have the
// rows of x, and dx those of dy or x. A call refuses an overlap that could spoil a result.
#pragma once

#include <cstddef>
#include <type_traits>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/compiler.hpp"
#include "rnnkit/detail/util/containers.hpp"
#include "rnnkit/types/span.hpp"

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

  /// A dense or strided view that knows its size, from any container that a Span takes.
  template <class Container, class = detail::IfTensor<Container, Scalar>>
  RNNKIT_INLINE Sequence(Container&& all) noexcept  // NOLINT(bugprone-forwarding-*)
      : data(all.data()), size(static_cast<std::size_t>(all.size())) {}
  template <class Container, class = detail::IfTensor<Container, Scalar>>
  RNNKIT_INLINE Sequence(Container&& all, Index step, Index batch, Index direction = 0) noexcept
      : Sequence(all.data(), step, batch, direction) {
    size = static_cast<std::size_t>(all.size());
  }

  template <class U, class = std::enable_if_t<std::is_same_v<const U, Scalar>>>
  RNNKIT_INLINE Sequence(const Sequence<U>& other) noexcept
      : Sequence(other.data, other.step_stride, other.batch_stride, other.direction_stride) {
    strided = other.strided;
    size = other.size;
  }

  Scalar* data;
  bool strided = false;  ///< Otherwise it is dense, and the strides are not read.
  Index step_stride = 0;
  Index batch_stride = 0;
  Index direction_stride = 0;
  /// The elements from `data` on, if known. A call refuses a view that reaches outside them.
  std::size_t size = detail::kUnknownSize;
};

/// One row for each layer, direction and sequence.
template <class Scalar>
struct State {
  /// Dense: [L * D, N, P] for h and [L * D, N, H] for c, whatever the batch's layout.
  RNNKIT_INLINE State(Scalar* first = nullptr) noexcept : data(first) {}

  /// `layer` steps along L * D.
  RNNKIT_INLINE State(Scalar* first, Index layer, Index batch) noexcept
      : data(first), strided(true), layer_stride(layer), batch_stride(batch) {}

  /// A dense or strided view that knows its size, from any container that a Span takes.
  template <class Container, class = detail::IfTensor<Container, Scalar>>
  RNNKIT_INLINE State(Container&& all) noexcept  // NOLINT(bugprone-forwarding-*)
      : data(all.data()), size(static_cast<std::size_t>(all.size())) {}
  template <class Container, class = detail::IfTensor<Container, Scalar>>
  RNNKIT_INLINE State(Container&& all, Index layer, Index batch) noexcept
      : State(all.data(), layer, batch) {
    size = static_cast<std::size_t>(all.size());
  }

  template <class U, class = std::enable_if_t<std::is_same_v<const U, Scalar>>>
  RNNKIT_INLINE State(const State<U>& other) noexcept
      : State(other.data, other.layer_stride, other.batch_stride) {
    strided = other.strided;
    size = other.size;
  }

  Scalar* data;
  bool strided = false;  ///< As in a Sequence.
  Index layer_stride = 0;
  Index batch_stride = 0;
  std::size_t size = detail::kUnknownSize;  ///< As in a Sequence.
};

// Only x is required. A null input is zero and a null output is skipped. h is a cell's first state
// and c its second; a cell that has only one ignores cx, cy, dcy and dcx. A list of `more_states`
// is for those of a custom cell from the third on, and has either all of them or none.

template <class Scalar>
struct Inputs {
  Sequence<const Scalar> x = {};  ///< I features.
  State<const Scalar> hx = {};
  State<const Scalar> cx = {};
  Span<const State<const Scalar>> more_states = {};
};

template <class Scalar>
struct Outputs {
  Sequence<Scalar> y = {};  ///< The last layer's h: D * P features, or P if they are summed.
  State<Scalar> hy = {};
  State<Scalar> cy = {};
  Span<const State<Scalar>> more_states = {};
};

/// The gradients of the loss by the Outputs, in their shapes.
template <class Scalar>
struct OutputGrads {
  Sequence<const Scalar> dy = {};
  State<const Scalar> dhy = {};
  State<const Scalar> dcy = {};
  Span<const State<const Scalar>> more_states = {};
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

/// Where the gradients of the loss by the Inputs go, in their shapes.
template <class Scalar>
struct InputGrads {
  Grad<Sequence<Scalar>> dx = {};
  Grad<State<Scalar>> dhx = {};
  Grad<State<Scalar>> dcx = {};
  Span<const Grad<State<Scalar>>> more_states = {};
  /// For all of Batch::side_inputs or none. Each has its input's rows L * D times over, even if the
  /// layers and directions read the same ones.
  Span<const Grad<Span<Scalar>>> side_inputs = {};
};

}  // namespace rnnkit
