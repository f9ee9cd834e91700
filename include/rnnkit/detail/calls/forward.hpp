// The forward calls that api.hpp declares: validate everything, carve the buffers, run the driver.
#pragma once

#include "rnnkit/api.hpp"
#include "rnnkit/detail/calls/lent_buffers.hpp"
#include "rnnkit/detail/checks/call.hpp"
#include "rnnkit/detail/checks/params.hpp"
#include "rnnkit/detail/checks/tensors.hpp"
#include "rnnkit/detail/drivers/forward/forward.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Checks what the three calls share, and runs. `reserve` is for training.
template <class T>
Status run_forward(const Call& call, ForwardWeights<T> weights, const Inputs<T>& inputs,
                   const Outputs<T>& outputs, const ReserveLayout<T>* reserve = nullptr) {
  const ViewChecker views(call.model, call.batch);
  RNNKIT_RETURN_IF_ERROR(views.check(inputs));
  RNNKIT_RETURN_IF_ERROR(views.check(outputs));
  const Scratch<T, ForwardLayout> scratch(call.workspace, call.model, call.batch, call.pass);
  RNNKIT_RETURN_IF_ERROR(scratch.check());

  const ForwardLayout<T>& work = scratch.layout();
  Recording<T> recording;
  if (reserve) recording.save_to = &reserve->checkpoints;
  if (reserve && reserve->tape) recording.tape = &*reserve->tape;
  const LowerH home = home_of_lower_h(call.model, call.batch, call.pass);
  const StepRows<T>& lower_h = home == LowerH::kInWorkspace ? work.lower_h
                               : home == LowerH::kOnTape    ? recording.tape->h
                                                            : reserve->lower_h;
  const ForwardArguments<T> arguments = {weights, inputs, outputs, lower_h, recording, work};
  const Job<T> job(call, work.schedule);
  const Forward<T> driver(job, arguments);
  Team::run(call.runtime.executor, job.partition.team_size(),
            [&](Team& team) { driver.run(team); });
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail

namespace rnnkit {
inline namespace RNNKIT_ABI {

template <class T>
Status forward_inference(const Config& config, const Batch& batch, Params<T> params,
                         const Inputs<T>& inputs, const Outputs<T>& outputs, Workspace workspace,
                         Runtime runtime) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_call<T>(config, batch, Pass::kInference, runtime));
  const detail::Model model(config);
  RNNKIT_RETURN_IF_ERROR(detail::check_params(model, params));
  const detail::Call call = {Pass::kInference, model, batch, workspace, runtime};
  return detail::run_forward<T>(call, {&params}, inputs, outputs);
}

template <class T>
Status forward_prepacked(const Config& config, const Batch& batch, ConstPrepacked prepacked,
                         const Inputs<T>& inputs, const Outputs<T>& outputs, Workspace workspace,
                         Runtime runtime) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_call<T>(config, batch, Pass::kPrepacked, runtime));
  const detail::Model model(config, detail::Stamp::precision_of<T>(prepacked));
  const detail::Stamped<T, detail::PrepackedLayout, ConstPrepacked> packed(prepacked, model);
  RNNKIT_RETURN_IF_ERROR(packed.check());
  const detail::Call call = {Pass::kPrepacked, model, batch, workspace, runtime};
  const auto multiply = detail::multiply_for<T>(runtime.isa, model.precision);
  return detail::run_forward<T>(call, {nullptr, &packed.layout(), multiply}, inputs, outputs);
}

template <class T>
Status forward_training(const Config& config, const Batch& batch, Params<T> params,
                        const Inputs<T>& inputs, const Outputs<T>& outputs, Reserve reserve,
                        Workspace workspace, Runtime runtime) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_call<T>(config, batch, Pass::kForwardTraining, runtime));
  const detail::Model model(config);
  RNNKIT_RETURN_IF_ERROR(detail::check_params(model, params));
  const detail::Stamped<T, detail::ReserveLayout, Reserve> kept(reserve, model, batch);
  RNNKIT_RETURN_IF_ERROR(kept.check());
  const detail::Call call = {Pass::kForwardTraining, model, batch, workspace, runtime};
  RNNKIT_RETURN_IF_ERROR(detail::run_forward<T>(call, {&params}, inputs, outputs, &kept.layout()));
  kept.stamp();
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
