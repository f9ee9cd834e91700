// Recurrences whose state is updated linearly: Mamba's selective scan, a matrix state, and the
// causal convolution that comes before them. docs/scans.md maps published layers to them.
//
// A Layer is a SelectiveScan, a MatrixState or a CausalConv, which types/scans.hpp explains. The
// scalar is float or double, and is always spelled out. A KernelSet may follow it, of which only
// the instruction sets count.
//
//   const MatrixState layer{16, 128, 128, Decay::kPerHead, Correction::kDelta};
//   std::vector<std::byte> workspace(scan_workspace_bytes<float>(layer, batch, Pass::kInference));
//   Status status = scan_forward_inference<float>(layer, batch, {q, k, v, g}, {y}, workspace);
//
// The calls keep the contract in api.hpp. They take a batch's layout, lengths, resets, mask and
// max_rows; its other members have no effect here. What a call writes may overlap no other
// argument, padding included, except that outputs.state may be the same view as inputs.state,
// grads.state as output_grads.state, and in inference y as x or v.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <cstddef>

#include "rnnkit/types/batch.hpp"
#include "rnnkit/types/buffers.hpp"
#include "rnnkit/types/kernel_set.hpp"
#include "rnnkit/types/runtime.hpp"
#include "rnnkit/types/scans.hpp"
#include "rnnkit/types/status.hpp"

#if RNNKIT_HAS_DEFINITIONS
#include "rnnkit/detail/scan/calls.hpp"
#endif

namespace rnnkit {
inline namespace RNNKIT_API {

/// Whether the layer and the batch are valid for kInference, kForwardTraining or kBackward.
template <class Scalar, class Layer>
Status scan_check(const Layer& layer, const Batch& batch, Pass pass) noexcept;

/// Sizes do not depend on the Runtime and never shrink as T or N grows. A size is 0 only for an
/// invalid request; scan_check() says why.
template <class Scalar, class Layer>
std::size_t scan_workspace_bytes(const Layer& layer, const Batch& batch, Pass pass) noexcept;

template <class Scalar, class Layer>
std::size_t scan_reserve_bytes(const Layer& layer, const Batch& batch) noexcept;

template <class Scalar, class Set = KernelSet<>, class Layer>
Status scan_forward_inference(const Layer& layer, const Batch& batch,
                              const ScanInputs<Layer, Scalar>& inputs,
                              const ScanOutputs<Scalar>& outputs, Workspace workspace,
                              Runtime runtime = {}) noexcept;

/// Gives the same bits, and keeps checkpoints of the state in the reserve.
template <class Scalar, class Set = KernelSet<>, class Layer>
Status scan_forward_training(const Layer& layer, const Batch& batch,
                             const ScanInputs<Layer, Scalar>& inputs,
                             const ScanOutputs<Scalar>& outputs, Reserve reserve,
                             Workspace workspace, Runtime runtime = {}) noexcept;

/// Takes the inputs of the training call, of which it does not read the state. An optional input
/// that is null still has a gradient, at the value that it stands for; but z has none.
template <class Scalar, class Set = KernelSet<>, class Layer>
Status scan_backward(const Layer& layer, const Batch& batch,
                     const ScanInputs<Layer, Scalar>& inputs,
                     const ScanOutputs<const Scalar>& output_grads,
                     const ScanGrads<Layer, Scalar>& grads, ConstReserve reserve,
                     Workspace workspace, Runtime runtime = {}) noexcept;

#if RNNKIT_HAS_DEFINITIONS
// These are always inlined, so that each file calls the kernels that were built with its own flags.

template <class T, class Layer>
RNNKIT_INLINE Status scan_check(const Layer& layer, const Batch& batch, Pass pass) noexcept {
  return detail::check_scan<T>(layer, batch, pass);
}

template <class T, class Layer>
RNNKIT_INLINE std::size_t scan_workspace_bytes(const Layer& layer, const Batch& batch,
                                               Pass pass) noexcept {
  return detail::size_of_scan_buffer<T>(detail::kWorkspace, layer, batch, pass);
}

template <class T, class Layer>
RNNKIT_INLINE std::size_t scan_reserve_bytes(const Layer& layer, const Batch& batch) noexcept {
  return detail::size_of_scan_buffer<T>(detail::kReserve, layer, batch, Pass::kForwardTraining);
}

template <class T, class Set, class Layer>
RNNKIT_INLINE Status scan_forward_inference(const Layer& layer, const Batch& batch,
                                            const ScanInputs<Layer, T>& inputs,
                                            const ScanOutputs<T>& outputs, Workspace workspace,
                                            Runtime runtime) noexcept {
  return detail::run_scan_forward<T, Set::kBits>(layer, batch, inputs, outputs, nullptr, workspace,
                                                 runtime);
}

template <class T, class Set, class Layer>
RNNKIT_INLINE Status scan_forward_training(const Layer& layer, const Batch& batch,
                                           const ScanInputs<Layer, T>& inputs,
                                           const ScanOutputs<T>& outputs, Reserve reserve,
                                           Workspace workspace, Runtime runtime) noexcept {
  return detail::run_scan_forward<T, Set::kBits>(layer, batch, inputs, outputs, &reserve, workspace,
                                                 runtime);
}

template <class T, class Set, class Layer>
RNNKIT_INLINE Status scan_backward(const Layer& layer, const Batch& batch,
                                   const ScanInputs<Layer, T>& inputs,
                                   const ScanOutputs<const T>& output_grads,
                                   const ScanGrads<Layer, T>& grads, ConstReserve reserve,
                                   Workspace workspace, Runtime runtime) noexcept {
  return detail::run_scan_backward<T, Set::kBits>(layer, batch, inputs, output_grads, grads,
                                                  reserve, workspace, runtime);
}
#endif

}  // namespace RNNKIT_API
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
