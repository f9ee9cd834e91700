// The forward calls that api.hpp declares: validate everything, carve the buffers, run the driver.
#pragma once

#include "rnnkit/api.hpp"
#include "rnnkit/detail/calls/lent_buffers.hpp"
#include "rnnkit/detail/checks/params.hpp"
#include "rnnkit/detail/checks/precision.hpp"
#include "rnnkit/detail/checks/tensors.hpp"
#include "rnnkit/detail/drivers/forward/forward.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Checks what the three calls share, and runs. `reserve` is null in inference.
template <class T>
Status run_forward(const Call& call, ForwardWeights<T> weights, const Inputs<T>& inputs,
                   const Outputs<T>& outputs, const ReserveLayout<T>* reserve = nullptr) {
  const ViewChecker views(call.model, call.batch);
  RNNKIT_RETURN_IF_ERROR(views.check(inputs));
  RNNKIT_RETURN_IF_ERROR(views.check(outputs));
  const Carved<ForwardLayout<T>> work(room_in(call.workspace), call.model, call.batch, call.pass);
  RNNKIT_RETURN_IF_ERROR(check_workspace<T>(call.workspace, work.bytes));

  Recording<T> recording = {};
  if (reserve)
    recording = {reserve->tape ? &*reserve->tape : nullptr, &reserve->checkpoints, nullptr};
  const StepRows<T>& lower_h = reserve && reserve->lower_h ? *reserve->lower_h : work.lower_h;
  const Job<T> job(call, work.schedule);
  const ForwardArguments<T> arguments = {weights, inputs, outputs, lower_h, recording, work};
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
  using namespace detail;
  RNNKIT_RETURN_IF_ERROR(check_call<T>(config, batch, Pass::kInference, runtime));
  const Model model(config);
  RNNKIT_RETURN_IF_ERROR(check_params(model, params));
  const Call call = {Pass::kInference, model, batch, workspace, runtime};
  return run_forward<T>(call, {&params}, inputs, outputs);
}

template <class T>
Status prepack(const Config& config, Params<T> params, Prepacked prepacked,
               Precision precision) noexcept {
  using namespace detail;
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(config, {0, 0}));
  RNNKIT_RETURN_IF_ERROR(check_precision<T>(precision));
  const Model model(config, precision);
  RNNKIT_RETURN_IF_ERROR(check_params(model, params));
  const Stamp stamp = Stamp::of<T>(kPrepackedStamp, model);
  const Carved<PrepackedLayout<T>> packed(Stamp::room_in(prepacked), model);
  RNNKIT_RETURN_IF_ERROR(check_to_fill<T>(prepacked, stamp, packed.bytes));
  RNNKIT_RETURN_IF_ERROR(check_ranges(model, params));

  const KernelFloatMode mode;
  for (Index layer = 0; layer < model.layers; ++layer) {
    for (Index direction = 0; direction < model.directions; ++direction) {
      PackedLane<T>(model, model.input_size(layer), packed.lane(layer, direction))
          .pack(kernels_for<T>(Isa::kBest), tensors_of(model, params, layer, direction), {0, 1});
    }
  }
  stamp.write(prepacked.data);
  return {};
}

template <class T>
Status forward_prepacked(const Config& config, const Batch& batch, ConstPrepacked prepacked,
                         const Inputs<T>& inputs, const Outputs<T>& outputs, Workspace workspace,
                         Runtime runtime) noexcept {
  using namespace detail;
  RNNKIT_RETURN_IF_ERROR(check_call<T>(config, batch, Pass::kPrepacked, runtime));
  const Model model(config, Stamp::precision_of<T>(prepacked));
  const Stamp stamp = Stamp::of<T>(kPrepackedStamp, model);
  const Carved<PrepackedLayout<T>> packed(Stamp::contents_of(prepacked), model);
  RNNKIT_RETURN_IF_ERROR(check_filled<T>(prepacked, stamp, packed.bytes));
  const Call call = {Pass::kPrepacked, model, batch, workspace, runtime};
  const Multiply<T> multiply = multiply_for<T>(runtime.isa, model.precision);
  return run_forward<T>(call, {nullptr, &packed, multiply}, inputs, outputs);
}

template <class T>
Status forward_training(const Config& config, const Batch& batch, Params<T> params,
                        const Inputs<T>& inputs, const Outputs<T>& outputs, Reserve reserve,
                        Workspace workspace, Runtime runtime) noexcept {
  using namespace detail;
  RNNKIT_RETURN_IF_ERROR(check_call<T>(config, batch, Pass::kForwardTraining, runtime));
  const Model model(config);
  RNNKIT_RETURN_IF_ERROR(check_params(model, params));
  const Stamp stamp = Stamp::of<T>(kReserveStamp, model, batch);
  const Carved<ReserveLayout<T>> kept(Stamp::room_in(reserve), model, batch);
  RNNKIT_RETURN_IF_ERROR(check_to_fill<T>(reserve, stamp, kept.bytes));
  const Call call = {Pass::kForwardTraining, model, batch, workspace, runtime};
  RNNKIT_RETURN_IF_ERROR(run_forward<T>(call, {&params}, inputs, outputs, &kept));
  stamp.write(reserve.data);
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
