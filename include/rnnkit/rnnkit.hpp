// The calls with their kernels. api.hpp documents them.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include "rnnkit/api.hpp"
#include "rnnkit/detail/calls/calls.hpp"
#include "rnnkit/eigen.hpp"

/// Compiles the kernels for one scalar, for other files that include only <rnnkit/api.hpp>. Use it
/// once in a program, at global scope, and build all those files with the same -m flags.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define RNNKIT_INSTANTIATE(T)                                                   \
  template decltype(rnnkit::check<T>) rnnkit::check<T>;                         \
  template decltype(rnnkit::workspace_bytes<T>) rnnkit::workspace_bytes<T>;     \
  template decltype(rnnkit::reserve_bytes<T>) rnnkit::reserve_bytes<T>;         \
  template decltype(rnnkit::deltas_bytes<T>) rnnkit::deltas_bytes<T>;           \
  template decltype(rnnkit::prepacked_bytes<T>) rnnkit::prepacked_bytes<T>;     \
  template decltype(rnnkit::forward_inference<T>) rnnkit::forward_inference<T>; \
  template decltype(rnnkit::prepack<T>) rnnkit::prepack<T>;                     \
  template decltype(rnnkit::forward_prepacked<T>) rnnkit::forward_prepacked<T>; \
  template decltype(rnnkit::forward_training<T>) rnnkit::forward_training<T>;   \
  template decltype(rnnkit::backward_data<T>) rnnkit::backward_data<T>;         \
  template decltype(rnnkit::backward_weights<T>) rnnkit::backward_weights<T>;   \
  template decltype(rnnkit::backward<T>) rnnkit::backward<T>
// NOLINTEND(bugprone-macro-parentheses)

#include "rnnkit/detail/util/restore_macros.inc"
