// The calls with their kernels, unless the compiled library has those. api.hpp documents them.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include "rnnkit/api.hpp"

#if RNNKIT_HAS_DEFINITIONS
#include "rnnkit/detail/front/calls.hpp"
#include "rnnkit/eigen.hpp"

// These are always inlined, so that each file calls the kernels that were built with its own flags.
namespace rnnkit {
inline namespace RNNKIT_API {

template <class T, class Set>
RNNKIT_INLINE Status check(const Config& config, const Batch& batch, Pass pass) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_sizes<T>(Set::kBits, config, batch, pass, config.precision));
  return detail::check_seed(batch.dropout, pass);
}

template <class T, class Set>
RNNKIT_INLINE std::size_t workspace_bytes(const Config& config, const Batch& batch,
                                          Pass pass) noexcept {
  return detail::size_of_buffer<T>(detail::kWorkspace, Set::kBits, config, batch, pass,
                                   config.precision);
}

template <class T, class Set>
RNNKIT_INLINE std::size_t reserve_bytes(const Config& config, const Batch& batch) noexcept {
  return detail::size_of_buffer<T>(detail::kReserve, Set::kBits, config, batch,
                                   Pass::kForwardTraining, config.precision);
}

template <class T, class Set>
RNNKIT_INLINE std::size_t deltas_bytes(const Config& config, const Batch& batch) noexcept {
  return detail::size_of_buffer<T>(detail::kDeltas, Set::kBits, config, batch, Pass::kBackwardData,
                                   config.precision);
}

template <class T, class Set>
RNNKIT_INLINE std::size_t prepacked_bytes(const Config& config, Precision precision) noexcept {
  if (precision == detail::kPrecisionOfConfig) precision = config.precision;
  return detail::size_of_buffer<T>(detail::kPrepacked, Set::kBits, config, {0, 0}, Pass::kPrepacked,
                                   precision);
}

template <class T, class Set>
RNNKIT_INLINE Status forward_inference(const Config& config, const Batch& batch, Params<T> params,
                                       const Inputs<T>& inputs, const Outputs<T>& outputs,
                                       Workspace workspace, Runtime runtime) noexcept {
  const auto source = detail::kernel_source<T, Set, detail::Caller::kInference>();
  return detail::run_forward<T>({source, config, batch, Pass::kInference, runtime}, &params, inputs,
                                outputs, workspace);
}

template <class T, class Set>
RNNKIT_INLINE Status prepack(const Config& config, Params<T> params, Prepacked prepacked,
                             Precision precision) noexcept {
  if (precision == detail::kPrecisionOfConfig) precision = config.precision;
  const auto source = detail::kernel_source<T, Set, detail::Caller::kPrepacked>();
  return detail::run_prepack<T>({source, config, {0, 0}, Pass::kPrepacked, {}, precision}, params,
                                prepacked);
}

template <class T, class Set>
RNNKIT_INLINE Status forward_prepacked(const Config& config, const Batch& batch,
                                       ConstPrepacked prepacked, const Inputs<T>& inputs,
                                       const Outputs<T>& outputs, Workspace workspace,
                                       Runtime runtime) noexcept {
  const Precision precision = detail::precision_of<T>(prepacked, config);
  const auto source = detail::kernel_source<T, Set, detail::Caller::kPrepacked>();
  return detail::run_forward<T>({source, config, batch, Pass::kPrepacked, runtime, precision},
                                nullptr, inputs, outputs, prepacked, workspace);
}

template <class T, class Set>
RNNKIT_INLINE Status forward_training(const Config& config, const Batch& batch, Params<T> params,
                                      const Inputs<T>& inputs, const Outputs<T>& outputs,
                                      Reserve reserve, Workspace workspace,
                                      Runtime runtime) noexcept {
  const auto source = detail::kernel_source<T, Set, detail::Caller::kTraining>();
  return detail::run_forward<T>({source, config, batch, Pass::kForwardTraining, runtime}, &params,
                                inputs, outputs, reserve, workspace);
}

template <class T, class Set>
RNNKIT_INLINE Status backward(const Config& config, const Batch& batch, Params<T> params,
                              Sequence<const T> x, const OutputGrads<T>& output_grads,
                              const InputGrads<T>& input_grads, ParamGrads<T> param_grads,
                              ConstReserve reserve, Workspace workspace, Runtime runtime) noexcept {
  const auto source = detail::kernel_source<T, Set, detail::Caller::kBackward>();
  return detail::run_backward<T>({source, config, batch, Pass::kBackward, runtime}, &params, x,
                                 output_grads, input_grads, param_grads, reserve, workspace);
}

template <class T, class Set>
RNNKIT_INLINE Status backward_data(const Config& config, const Batch& batch, Params<T> params,
                                   Sequence<const T> x, const OutputGrads<T>& output_grads,
                                   const InputGrads<T>& input_grads, ConstReserve reserve,
                                   Deltas deltas, Workspace workspace, Runtime runtime) noexcept {
  const auto source = detail::kernel_source<T, Set, detail::Caller::kBackward>();
  return detail::run_backward<T>({source, config, batch, Pass::kBackwardData, runtime}, &params, x,
                                 output_grads, input_grads, {}, deltas, reserve, workspace);
}

template <class T, class Set>
RNNKIT_INLINE Status backward_weights(const Config& config, const Batch& batch, Sequence<const T> x,
                                      ParamGrads<T> param_grads, ConstReserve reserve,
                                      ConstDeltas deltas, Workspace workspace,
                                      Runtime runtime) noexcept {
  const auto source = detail::kernel_source<T, Set, detail::Caller::kBackward>();
  return detail::run_backward<T>({source, config, batch, Pass::kBackwardWeights, runtime}, nullptr,
                                 x, {}, {}, param_grads, deltas, reserve, workspace);
}

}  // namespace RNNKIT_API
}  // namespace rnnkit

/// Compiles the kernels for one scalar and perhaps a KernelSet, for other files that include only
/// <rnnkit/api.hpp>. Use it once in a program, at global scope, and build all those files with the
/// same -m flags.
#define RNNKIT_INSTANTIATE(...)                                                                   \
  template decltype(rnnkit::check<__VA_ARGS__>) rnnkit::check<__VA_ARGS__>;                       \
  template decltype(rnnkit::workspace_bytes<__VA_ARGS__>) rnnkit::workspace_bytes<__VA_ARGS__>;   \
  template decltype(rnnkit::reserve_bytes<__VA_ARGS__>) rnnkit::reserve_bytes<__VA_ARGS__>;       \
  template decltype(rnnkit::deltas_bytes<__VA_ARGS__>) rnnkit::deltas_bytes<__VA_ARGS__>;         \
  template decltype(rnnkit::prepacked_bytes<__VA_ARGS__>) rnnkit::prepacked_bytes<__VA_ARGS__>;   \
  template decltype(rnnkit::forward_inference<__VA_ARGS__>)                                       \
      rnnkit::forward_inference<__VA_ARGS__>;                                                     \
  template decltype(rnnkit::prepack<__VA_ARGS__>) rnnkit::prepack<__VA_ARGS__>;                   \
  template decltype(rnnkit::forward_prepacked<__VA_ARGS__>)                                       \
      rnnkit::forward_prepacked<__VA_ARGS__>;                                                     \
  template decltype(rnnkit::forward_training<__VA_ARGS__>) rnnkit::forward_training<__VA_ARGS__>; \
  template decltype(rnnkit::backward_data<__VA_ARGS__>) rnnkit::backward_data<__VA_ARGS__>;       \
  template decltype(rnnkit::backward_weights<__VA_ARGS__>) rnnkit::backward_weights<__VA_ARGS__>; \
  template decltype(rnnkit::backward<__VA_ARGS__>) rnnkit::backward<__VA_ARGS__>
#endif

#include "rnnkit/detail/util/restore_macros.inc"
