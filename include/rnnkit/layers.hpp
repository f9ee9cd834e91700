// The layers that go between recurrent ones: batch norm and pooling, over the real rows alone.
//
// A real row is within its sequence's length and not masked. No other is read; it is zeroed in y
// and a kWrite dx, and left alone in a kAddTo dx. A batch's dropout, checkpoint_interval and
// max_rows are for the recurrent calls, and have no effect here.
//
// The scalar is float or double, and is always spelled out. A call validates before it writes,
// allocates nothing, runs on the caller's thread and treats subnormals as zero. What it writes may
// overlap no other argument, padding included, except where it is said to work in place.
//
// The arguments are explained in types/layers.hpp.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <cstdint>

#include "rnnkit/detail/layers/batch_norm.hpp"
#include "rnnkit/detail/layers/pooling.hpp"
#include "rnnkit/types/batch.hpp"
#include "rnnkit/types/layers.hpp"
#include "rnnkit/types/span.hpp"
#include "rnnkit/types/status.hpp"
#include "rnnkit/types/tensors.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

// ---- Batch norm --------------------------------------------------------------------------------
// In place, y may be the same view as x, and dx the same as dy or x. Resets change nothing.

/// Normalises by the mean and biased variance of the real rows, and moves `running` towards that
/// mean and the unbiased variance. Fewer than two rows have no such variance, and leave `running`
/// as it is. `saved` and `running` may each be left out.
template <class Scalar>
Status batch_norm_training(const BatchNorm& norm, const Batch& batch,
                           const NormParams<Scalar>& params, Sequence<const Scalar> x,
                           Sequence<Scalar> y, const RunningStats<Scalar>& running,
                           const SavedStats<Scalar>& saved) noexcept {
  return detail::layers::norm_training(norm, batch, params, x, y, running, saved);
}

template <class Scalar>
Status batch_norm_inference(const BatchNorm& norm, const Batch& batch,
                            const NormParams<Scalar>& params, Sequence<const Scalar> x,
                            Sequence<Scalar> y,
                            const RunningStats<const Scalar>& running) noexcept {
  return detail::layers::norm_inference<Scalar>(norm, batch, params, x, y, running);
}

/// The gradients of batch_norm_training. x may be null if only dshift is requested.
template <class Scalar>
Status batch_norm_backward(const BatchNorm& norm, const Batch& batch,
                           const NormParams<Scalar>& params, Sequence<const Scalar> x,
                           Sequence<const Scalar> dy, const NormGrads<Scalar>& grads,
                           const SavedStats<const Scalar>& saved) noexcept {
  return detail::layers::norm_backward<Scalar>(norm, batch, params, x, dy, grads, saved);
}

/// The gradients of batch_norm_inference, whose statistics are constants. x may be null unless
/// dscale is requested.
template <class Scalar>
Status batch_norm_backward_frozen(const BatchNorm& norm, const Batch& batch,
                                  const NormParams<Scalar>& params, Sequence<const Scalar> x,
                                  Sequence<const Scalar> dy, const NormGrads<Scalar>& grads,
                                  const RunningStats<const Scalar>& running) noexcept {
  return detail::layers::norm_backward<Scalar>(norm, batch, params, x, dy, grads, running);
}

// ---- Pooling -----------------------------------------------------------------------------------
// Every call takes the batch of x. Windows close up over masked steps. Resets are refused.

/// Describes y and dy, for the next layer: `pooled` gets the same N and layout, the T of a full
/// sequence's windows, and `pooled_lengths`, which holds N values and must outlive it. Its
/// other members get their defaults.
inline Status pooled_batch(const Pooling& pooling, const Batch& batch,
                           Span<std::int32_t> pooled_lengths, Batch& pooled) noexcept {
  return detail::layers::describe_pooled(pooling, batch, pooled_lengths, pooled);
}

template <class Scalar>
Status pool_forward(const Pooling& pooling, const Batch& batch, Sequence<const Scalar> x,
                    Sequence<Scalar> y) noexcept {
  return detail::layers::pool_rows(pooling, batch, x, y);
}

/// The gradient of pool_forward. It finds the maxima again from x, which may be null for a mean.
template <class Scalar>
Status pool_backward(const Pooling& pooling, const Batch& batch, Sequence<const Scalar> x,
                     Sequence<const Scalar> dy, const Grad<Sequence<Scalar>>& dx) noexcept {
  return detail::layers::unpool_rows(pooling, batch, x, dy, dx);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
