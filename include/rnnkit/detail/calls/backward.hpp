// The backward calls that api.hpp declares: validate everything, carve the buffers, run the driver.
#pragma once

#include "rnnkit/api.hpp"
#include "rnnkit/detail/calls/lent_buffers.hpp"
#include "rnnkit/detail/checks/call.hpp"
#include "rnnkit/detail/checks/params.hpp"
#include "rnnkit/detail/checks/tensors.hpp"
#include "rnnkit/detail/drivers/backward/backward.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
Status check_tensors(const Model& model, const Batch& batch, const BackwardTensors<T>& tensors) {
  if (tensors.params) RNNKIT_RETURN_IF_ERROR(check_params(model, *tensors.params));
  const ViewChecker views(model, batch);
  RNNKIT_RETURN_IF_ERROR(views.check_x(tensors.x));
  RNNKIT_RETURN_IF_ERROR(views.check(tensors.output_grads));
  RNNKIT_RETURN_IF_ERROR(views.check(tensors.input_grads));
  return check_param_grads(model, tensors.param_grads);
}

/// Checks the buffers that the three calls share, and runs. `deltas` is for the split form.
template <class T>
Status run_backward(const Call& call, const BackwardTensors<T>& tensors, ConstReserve reserve,
                    const DeltasLayout<T>* deltas = nullptr) {
  const Model& model = call.model;
  const Stamped<T, ReserveLayout, ConstReserve> kept(reserve, model, call.batch);
  RNNKIT_RETURN_IF_ERROR(kept.check());
  const Scratch<T, BackwardLayout> scratch(call.workspace, model, call.batch, call.pass);
  RNNKIT_RETURN_IF_ERROR(scratch.check());

  const BackwardJob<T> job(call, tensors, {kept.layout(), deltas, scratch.layout()});
  const Backward<T> driver(job);
  Team::run(call.runtime.executor, job.partition.team_size(),
            [&](Team& team) { driver.run(team); });
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail

namespace rnnkit {
inline namespace RNNKIT_ABI {

template <class T>
Status backward(const Config& config, const Batch& batch, Params<T> params, Sequence<const T> x,
                const OutputGrads<T>& output_grads, const InputGrads<T>& input_grads,
                ParamGrads<T> param_grads, ConstReserve reserve, Workspace workspace,
                Runtime runtime) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_call<T>(config, batch, Pass::kBackward, runtime));
  const detail::Model model(config);
  const detail::BackwardTensors<T> tensors = {x, param_grads, &params, output_grads, input_grads};
  RNNKIT_RETURN_IF_ERROR(detail::check_tensors(model, batch, tensors));
  return detail::run_backward<T>({Pass::kBackward, model, batch, workspace, runtime}, tensors,
                                 reserve);
}

template <class T>
Status backward_data(const Config& config, const Batch& batch, Params<T> params,
                     Sequence<const T> x, const OutputGrads<T>& output_grads,
                     const InputGrads<T>& input_grads, ConstReserve reserve, Deltas deltas,
                     Workspace workspace, Runtime runtime) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_call<T>(config, batch, Pass::kBackwardData, runtime));
  const detail::Model model(config);
  const detail::BackwardTensors<T> tensors = {x, {}, &params, output_grads, input_grads};
  RNNKIT_RETURN_IF_ERROR(detail::check_tensors(model, batch, tensors));
  const detail::Stamped<T, detail::DeltasLayout, Deltas> kept(deltas, model, batch);
  RNNKIT_RETURN_IF_ERROR(kept.check());
  const detail::Call call = {Pass::kBackwardData, model, batch, workspace, runtime};
  RNNKIT_RETURN_IF_ERROR(detail::run_backward<T>(call, tensors, reserve, &kept.layout()));
  kept.stamp();
  return {};
}

template <class T>
Status backward_weights(const Config& config, const Batch& batch, Sequence<const T> x,
                        ParamGrads<T> param_grads, ConstReserve reserve, ConstDeltas deltas,
                        Workspace workspace, Runtime runtime) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_call<T>(config, batch, Pass::kBackwardWeights, runtime));
  const detail::Model model(config);
  const detail::BackwardTensors<T> tensors = {x, param_grads};
  RNNKIT_RETURN_IF_ERROR(detail::check_tensors(model, batch, tensors));
  const detail::Stamped<T, detail::DeltasLayout, ConstDeltas> kept(deltas, model, batch);
  RNNKIT_RETURN_IF_ERROR(kept.check());
  const detail::Call call = {Pass::kBackwardWeights, model, batch, workspace, runtime};
  return detail::run_backward<T>(call, tensors, reserve, &kept.layout());
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
