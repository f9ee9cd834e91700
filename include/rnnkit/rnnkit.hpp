// The calls with their kernels. api.hpp documents them.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include "rnnkit/api.hpp"
#include "rnnkit/detail/front/calls.hpp"
#include "rnnkit/eigen.hpp"

// These are always inlined, so that each file calls the kernels that were built with its own flags.
namespace rnnkit {
inline namespace RNNKIT_API {

template <class T>
RNNKIT_INLINE Status check(const Config& config, const Batch& batch, Pass pass) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_sizes<T>(config, batch, pass, config.precision));
  return detail::check_seed(batch.dropout, pass);
}

template <class T>
RNNKIT_INLINE std::size_t workspace_bytes(const Config& config, const Batch& batch,
                                          Pass pass) noexcept {
  return detail::size_of_buffer<T>(detail::kWorkspace, config, batch, pass, config.precision);
}

template <class T>
RNNKIT_INLINE std::size_t reserve_bytes(const Config& config, const Batch& batch) noexcept {
  return detail::size_of_buffer<T>(detail::kReserve, config, batch, Pass::kForwardTraining,
                                   config.precision);
}

template <class T>
RNNKIT_INLINE std::size_t deltas_bytes(const Config& config, const Batch& batch) noexcept {
  return detail::size_of_buffer<T>(detail::kDeltas, config, batch, Pass::kBackwardData,
                                   config.precision);
}

template <class T>
RNNKIT_INLINE std::size_t prepacked_bytes(const Config& config, Precision precision) noexcept {
  if (precision == detail::kPrecisionOfConfig) precision = config.precision;
  return detail::size_of_buffer<T>(detail::kPrepacked, config, {0, 0}, Pass::kPrepacked, precision);
}

template <class T>
RNNKIT_INLINE Status forward_inference(const Config& config, const Batch& batch, Params<T> params,
                                       const Inputs<T>& inputs, const Outputs<T>& outputs,
                                       Workspace workspace, Runtime runtime) noexcept {
  detail::CallArguments<T> args(&params, workspace);
  return detail::run_forward({config, batch, Pass::kInference, runtime}, args, inputs, outputs);
}

template <class T>
RNNKIT_INLINE Status prepack(const Config& config, Params<T> params, Prepacked prepacked,
                             Precision precision) noexcept {
  if (precision == detail::kPrecisionOfConfig) precision = config.precision;
  detail::CallArguments<T> args(&params, prepacked);
  return detail::run<detail::Prepack<T>>({config, {0, 0}, Pass::kPrepacked, {}, precision}, args);
}

template <class T>
RNNKIT_INLINE Status forward_prepacked(const Config& config, const Batch& batch,
                                       ConstPrepacked prepacked, const Inputs<T>& inputs,
                                       const Outputs<T>& outputs, Workspace workspace,
                                       Runtime runtime) noexcept {
  const Precision precision = detail::precision_of<T>(prepacked);
  detail::CallArguments<T> args(nullptr, prepacked, workspace);
  return detail::run_forward({config, batch, Pass::kPrepacked, runtime, precision}, args, inputs,
                             outputs);
}

template <class T>
RNNKIT_INLINE Status forward_training(const Config& config, const Batch& batch, Params<T> params,
                                      const Inputs<T>& inputs, const Outputs<T>& outputs,
                                      Reserve reserve, Workspace workspace,
                                      Runtime runtime) noexcept {
  detail::CallArguments<T> args(&params, reserve, workspace);
  return detail::run_forward({config, batch, Pass::kForwardTraining, runtime}, args, inputs,
                             outputs);
}

template <class T>
RNNKIT_INLINE Status backward(const Config& config, const Batch& batch, Params<T> params,
                              Sequence<const T> x, const OutputGrads<T>& output_grads,
                              const InputGrads<T>& input_grads, ParamGrads<T> param_grads,
                              ConstReserve reserve, Workspace workspace, Runtime runtime) noexcept {
  detail::CallArguments<T> args(&params, reserve, workspace);
  args.x = x;
  args.param_grads = param_grads;
  return detail::run_backward({config, batch, Pass::kBackward, runtime}, args, output_grads,
                              input_grads);
}

template <class T>
RNNKIT_INLINE Status backward_data(const Config& config, const Batch& batch, Params<T> params,
                                   Sequence<const T> x, const OutputGrads<T>& output_grads,
                                   const InputGrads<T>& input_grads, ConstReserve reserve,
                                   Deltas deltas, Workspace workspace, Runtime runtime) noexcept {
  detail::CallArguments<T> args(&params, reserve, deltas, workspace);
  args.x = x;
  return detail::run_backward({config, batch, Pass::kBackwardData, runtime}, args, output_grads,
                              input_grads);
}

template <class T>
RNNKIT_INLINE Status backward_weights(const Config& config, const Batch& batch, Sequence<const T> x,
                                      ParamGrads<T> param_grads, ConstReserve reserve,
                                      ConstDeltas deltas, Workspace workspace,
                                      Runtime runtime) noexcept {
  detail::CallArguments<T> args(nullptr, reserve, deltas, workspace);
  args.x = x;
  args.param_grads = param_grads;
  return detail::run_backward<T>({config, batch, Pass::kBackwardWeights, runtime}, args, {}, {});
}

}  // namespace RNNKIT_API
}  // namespace rnnkit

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
