// The backward calls that api.hpp declares: validate everything, carve the buffers, run the driver.
#pragma once

#include "rnnkit/api.hpp"
#include "rnnkit/detail/calls/lent_buffers.hpp"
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
  const Stamp stamp = Stamp::of<T>(kReserveStamp, model, call.batch);
  const Carved<ReserveLayout<T>> kept(Stamp::contents_of(reserve), model, call.batch);
  RNNKIT_RETURN_IF_ERROR(check_filled<T>(reserve, stamp, kept.bytes));
  const Carved<BackwardLayout<T>> work(room_in(call.workspace), model, call.batch, call.pass);
  RNNKIT_RETURN_IF_ERROR(check_workspace<T>(call.workspace, work.bytes));

  const BackwardJob<T> job(call, tensors, {kept, deltas, work});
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
  using namespace detail;
  RNNKIT_RETURN_IF_ERROR(check_call<T>(config, batch, Pass::kBackward, runtime));
  const Model model(config);
  const BackwardTensors<T> tensors = {x, param_grads, &params, output_grads, input_grads};
  RNNKIT_RETURN_IF_ERROR(check_tensors(model, batch, tensors));
  return run_backward<T>({Pass::kBackward, model, batch, workspace, runtime}, tensors, reserve);
}

template <class T>
Status backward_data(const Config& config, const Batch& batch, Params<T> params,
                     Sequence<const T> x, const OutputGrads<T>& output_grads,
                     const InputGrads<T>& input_grads, ConstReserve reserve, Deltas deltas,
                     Workspace workspace, Runtime runtime) noexcept {
  using namespace detail;
  RNNKIT_RETURN_IF_ERROR(check_call<T>(config, batch, Pass::kBackwardData, runtime));
  const Model model(config);
  const BackwardTensors<T> tensors = {x, {}, &params, output_grads, input_grads};
  RNNKIT_RETURN_IF_ERROR(check_tensors(model, batch, tensors));
  const Stamp stamp = Stamp::of<T>(kDeltasStamp, model, batch);
  const Carved<DeltasLayout<T>> kept(Stamp::room_in(deltas), model, batch);
  RNNKIT_RETURN_IF_ERROR(check_to_fill<T>(deltas, stamp, kept.bytes));
  const Call call = {Pass::kBackwardData, model, batch, workspace, runtime};
  RNNKIT_RETURN_IF_ERROR(run_backward<T>(call, tensors, reserve, &kept));
  stamp.write(deltas.data);
  return {};
}

template <class T>
Status backward_weights(const Config& config, const Batch& batch, Sequence<const T> x,
                        ParamGrads<T> param_grads, ConstReserve reserve, ConstDeltas deltas,
                        Workspace workspace, Runtime runtime) noexcept {
  using namespace detail;
  RNNKIT_RETURN_IF_ERROR(check_call<T>(config, batch, Pass::kBackwardWeights, runtime));
  const Model model(config);
  const BackwardTensors<T> tensors = {x, param_grads};
  RNNKIT_RETURN_IF_ERROR(check_tensors(model, batch, tensors));
  const Stamp stamp = Stamp::of<T>(kDeltasStamp, model, batch);
  const Carved<DeltasLayout<T>> kept(Stamp::contents_of(deltas), model, batch);
  RNNKIT_RETURN_IF_ERROR(check_filled<T>(deltas, stamp, kept.bytes));
  const Call call = {Pass::kBackwardWeights, model, batch, workspace, runtime};
  return run_backward<T>(call, tensors, reserve, &kept);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
