// Views of the caller's inputs, outputs and gradients. They own nothing, and the library keeps no
// pointer after a call returns.
//
// hy may be hx, cy may be cx, dhx may be dhy and dcx may be dcy. Nothing else that a call writes
// may overlap any other argument.
#pragma once

#include <type_traits>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/compiler.hpp"

namespace rnnkit {

/// One row of features for each step and sequence: [T, N, F].
template <class T>
struct Sequence {
  RNNKIT_INLINE Sequence(T* first = nullptr) noexcept : data(first) {}

  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  RNNKIT_INLINE Sequence(const Sequence<U>& other) noexcept : data(other.data) {}

  T* data;
};

/// One row for each layer, direction and sequence: [L * D, N, H].
template <class T>
struct State {
  RNNKIT_INLINE State(T* first = nullptr) noexcept : data(first) {}

  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  RNNKIT_INLINE State(const State<U>& other) noexcept : data(other.data) {}

  T* data;
};

// Only x is required. A null input is zero and a null output is skipped. Cells other than the LSTM
// ignore cx, cy, dcy and dcx.

template <class T>
struct Inputs {
  Sequence<const T> x = {};  ///< F = I
  State<const T> hx = {};
  State<const T> cx = {};
};

template <class T>
struct Outputs {
  Sequence<T> y = {};  ///< F = D * H: the last layer's h.
  State<T> hy = {};
  State<T> cy = {};
};

template <class T>
struct OutputGrads {
  Sequence<const T> dy = {};
  State<const T> dhy = {};
  State<const T> dcy = {};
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

template <class T>
struct InputGrads {
  Grad<Sequence<T>> dx = {};
  Grad<State<T>> dhx = {};
  Grad<State<T>> dcx = {};
};

}  // namespace rnnkit
