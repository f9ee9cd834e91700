// All of rnnkit but its OpenMP executor. api.hpp documents the calls that are defined here.
#pragma once

#include "rnnkit/api.hpp"
#include "rnnkit/detail/calls.hpp"
#include "rnnkit/eigen.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

template <class T>
Status check(const Config& config, const Batch& batch, Pass pass) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_shape<T>(config, batch));
  return detail::check_enum("pass", pass, Pass::kBackwardWeights);
}

template <class T>
std::size_t workspace_bytes(const Config& config, const Batch& batch, Pass pass) noexcept {
  if (!check<T>(config, batch, pass).ok()) return 0;
  return static_cast<std::size_t>(detail::workspace_size<T>(detail::Model(config), batch, pass));
}

template <class T>
std::size_t reserve_bytes(const Config& config, const Batch& batch) noexcept {
  if (!check<T>(config, batch, Pass::kForwardTraining).ok()) return 0;
  return static_cast<std::size_t>(detail::reserve_size<T>(detail::Model(config), batch));
}

template <class T>
std::size_t deltas_bytes(const Config& config, const Batch& batch) noexcept {
  if (!check<T>(config, batch, Pass::kBackwardData).ok()) return 0;
  return static_cast<std::size_t>(detail::deltas_size<T>(detail::Model(config), batch));
}

template <class T>
std::size_t prepacked_bytes(const Config& config) noexcept {
  if (!check<T>(config, {0, 0}, Pass::kPrepacked).ok()) return 0;
  return static_cast<std::size_t>(detail::prepacked_size<T>(detail::Model(config)));
}

template <class T>
Status forward_inference(const Config& config, const Batch& batch, Params<T> params,
                         const Inputs<T>& inputs, const Outputs<T>& outputs, Workspace workspace,
                         Runtime runtime) noexcept {
  return detail::call_forward<T>(
      config, batch, {Pass::kInference, inputs, outputs, workspace, &params, {}, {}}, runtime);
}

template <class T>
Status prepack(const Config& config, Params<T> params, Prepacked prepacked) noexcept {
  return detail::call_prepack<T>(config, params, prepacked);
}

template <class T>
Status forward_prepacked(const Config& config, const Batch& batch, ConstPrepacked prepacked,
                         const Inputs<T>& inputs, const Outputs<T>& outputs, Workspace workspace,
                         Runtime runtime) noexcept {
  return detail::call_forward<T>(
      config, batch, {Pass::kPrepacked, inputs, outputs, workspace, nullptr, prepacked, {}},
      runtime);
}

template <class T>
Status forward_training(const Config& config, const Batch& batch, Params<T> params,
                        const Inputs<T>& inputs, const Outputs<T>& outputs, Reserve reserve,
                        Workspace workspace, Runtime runtime) noexcept {
  return detail::call_forward<T>(
      config, batch, {Pass::kForwardTraining, inputs, outputs, workspace, &params, {}, reserve},
      runtime);
}

template <class T>
Status backward(const Config& config, const Batch& batch, Params<T> params, Sequence<const T> x,
                const OutputGrads<T>& output_grads, const InputGrads<T>& input_grads,
                ParamGrads<T> param_grads, ConstReserve reserve, Workspace workspace,
                Runtime runtime) noexcept {
  return detail::call_backward<T>(config, batch,
                                  {Pass::kBackward,
                                   &params,
                                   x,
                                   output_grads,
                                   input_grads,
                                   param_grads,
                                   reserve,
                                   {},
                                   {},
                                   workspace},
                                  runtime);
}

template <class T>
Status backward_data(const Config& config, const Batch& batch, Params<T> params,
                     Sequence<const T> x, const OutputGrads<T>& output_grads,
                     const InputGrads<T>& input_grads, ConstReserve reserve, Deltas deltas,
                     Workspace workspace, Runtime runtime) noexcept {
  return detail::call_backward<T>(config, batch,
                                  {Pass::kBackwardData,
                                   &params,
                                   x,
                                   output_grads,
                                   input_grads,
                                   {},
                                   reserve,
                                   deltas,
                                   {},
                                   workspace},
                                  runtime);
}

template <class T>
Status backward_weights(const Config& config, const Batch& batch, Sequence<const T> x,
                        ParamGrads<T> param_grads, ConstReserve reserve, ConstDeltas deltas,
                        Workspace workspace, Runtime runtime) noexcept {
  return detail::call_backward<T>(
      config, batch,
      {Pass::kBackwardWeights, nullptr, x, {}, {}, param_grads, reserve, {}, deltas, workspace},
      runtime);
}

}  // namespace RNNKIT_ABI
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
