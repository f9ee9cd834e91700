// The memory that the caller lends to a call.
//
// A buffer needs only malloc's alignment, may hold garbage, holds no pointers and may be moved with
// memcpy. It is not a storage format: another release may refuse it with kMismatch.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/util/compiler.hpp"
#include "rnnkit/detail/util/containers.hpp"

namespace rnnkit {

/// Caller-owned bytes. Each kind is its own type, so two Buffers cannot be swapped by mistake.
template <class Kind, class Void = void>
struct Buffer {
  RNNKIT_INLINE Buffer() noexcept = default;
  RNNKIT_INLINE Buffer(Void* first, std::size_t size) noexcept : data(first), bytes(size) {}

  /// From any container with data() and size(). A call refuses an Eigen expression with gaps.
  template <class Container, class Pointer = decltype(std::declval<Container&>().data()),
            class = std::enable_if_t<std::is_convertible_v<Pointer, Void*>>>
  RNNKIT_INLINE Buffer(Container&& all) noexcept  // NOLINT(bugprone-forwarding-reference-overload)
      : data(all.data()), bytes(static_cast<std::size_t>(all.size()) * sizeof(*all.data())) {
    if (!detail::is_contiguous(all)) {
      data = nullptr;
      bytes = detail::kNotContiguous;
    }
  }

  template <class Other, class = std::enable_if_t<std::is_same_v<const Other, Void>>>
  RNNKIT_INLINE Buffer(const Buffer<Kind, Other>& other) noexcept
      : data(other.data), bytes(other.bytes) {}

  Void* data = nullptr;
  std::size_t bytes = 0;
};

using Workspace = Buffer<struct WorkspaceKind>;  ///< Scratch for one call.
using Reserve = Buffer<struct ReserveKind>;      ///< From forward_training to backward.
using Deltas = Buffer<struct DeltasKind>;        ///< From backward_data to backward_weights.
using Prepacked = Buffer<struct PrepackedKind>;  ///< Weights in kernel order; shareable.
using ConstReserve = Buffer<ReserveKind, const void>;
using ConstDeltas = Buffer<DeltasKind, const void>;
using ConstPrepacked = Buffer<PrepackedKind, const void>;

/// The call that a workspace is for.
enum class Pass {
  kInference,        ///< forward_inference
  kPrepacked,        ///< forward_prepacked, in any precision
  kForwardTraining,  ///< forward_training
  kBackward,         ///< backward
  kBackwardData,     ///< backward_data
  kBackwardWeights,  ///< backward_weights
};

}  // namespace rnnkit
