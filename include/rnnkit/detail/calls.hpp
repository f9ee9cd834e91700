// From a call's arguments to a driver: validate everything, carve the buffers, run the team.
#pragma once

#include <optional>

#include "rnnkit/detail/backward.hpp"
#include "rnnkit/detail/check_params.hpp"
#include "rnnkit/detail/check_resources.hpp"
#include "rnnkit/detail/check_tensors.hpp"
#include "rnnkit/detail/digest.hpp"
#include "rnnkit/detail/forward.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class Layout, class... Shape>
Index measure(const Shape&... shape) {
  Carver carver;
  const Layout layout(shape..., carver);
  return carver.bytes();
}

template <class T>
Index workspace_size(const Model& model, const Batch& batch, Pass pass) {
  return kLineBytes + (pass >= Pass::kBackward ? measure<BackwardLayout<T>>(model, batch, pass)
                                               : measure<ForwardLayout<T>>(model, batch, pass));
}

template <class T>
Index reserve_size(const Model& model, const Batch& batch) {
  return Stamp::kOverhead + measure<ReserveLayout<T>>(model, batch);
}

template <class T>
Index prepacked_size(const Model& model) {
  return Stamp::kOverhead + measure<PrepackedLayout<T>>(model);
}

template <class T>
Index deltas_size(const Model& model, const Batch& batch) {
  return Stamp::kOverhead + measure<DeltasLayout<T>>(model, batch);
}

template <class T>
Stamp batch_stamp(const StampKind& kind, const Model& model, const Batch& batch) {
  return {kind, sizeof(T), digest(model), digest(batch)};
}

template <class T>
Stamp prepacked_stamp(const Model& model) {
  return {kPrepackedStamp, sizeof(T), digest(model), 0};
}

inline Carver carve(Workspace workspace) {
  if (!workspace.data || workspace.bytes < kLineBytes) return {};
  return {static_cast<std::byte*>(workspace.data) + gap_to_line(workspace.data),
          workspace.bytes - kLineBytes};
}

template <class Driver, class T, class Arguments>
void run_driver(const Job<T>& job, const Arguments& arguments) {
  const Driver driver(job, arguments);
  Team::run(job.executor, job.partition.team_size(), [&](Team& team) { driver.run(team); });
}

/// The arguments of any of the three forward calls.
template <class T>
struct ForwardCall {
  Pass pass;
  const Inputs<T>& inputs;
  const Outputs<T>& outputs;
  Workspace workspace;
  const Params<T>* params;
  ConstPrepacked prepacked;
  Reserve reserve;
};

template <class T>
Status call_forward(const Config& config, const Batch& batch, const ForwardCall<T>& call,
                    const Runtime& runtime) {
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(config, batch));
  RNNKIT_RETURN_IF_ERROR(check_runtime(runtime));
  const Model model(config);
  const bool training = call.pass == Pass::kForwardTraining;
  RNNKIT_RETURN_IF_ERROR(call.params ? check_params(model, *call.params)
                                     : check_filled<T>(call.prepacked, prepacked_stamp<T>(model),
                                                       prepacked_size<T>(model)));
  RNNKIT_RETURN_IF_ERROR(ViewChecker(model, batch).check(call.inputs));
  RNNKIT_RETURN_IF_ERROR(ViewChecker(model, batch).check(call.outputs));
  Carver scratch = carve(call.workspace);
  const ForwardLayout<T> workspace(model, batch, call.pass, scratch);
  RNNKIT_RETURN_IF_ERROR(
      check_buffer<T>("workspace", call.workspace, kLineBytes + scratch.bytes()));
  if (training) {
    RNNKIT_RETURN_IF_ERROR(check_buffer<T>("reserve", call.reserve, reserve_size<T>(model, batch)));
  }

  std::optional<PrepackedLayout<T>> prepacked;
  if (!call.params) {
    Carver carver = Stamp::contents(call.prepacked.data);
    prepacked.emplace(model, carver);
  }
  std::optional<ReserveLayout<T>> reserve;
  if (training) {
    Carver carver = batch_stamp<T>(kReserveStamp, model, batch).write(call.reserve.data);
    reserve.emplace(model, batch, carver);
  }

  run_driver<Forward<T>>(
      Job<T>(model, batch, workspace.schedule, runtime),
      ForwardArguments<T>{call.inputs, call.outputs, call.params, prepacked ? &*prepacked : nullptr,
                          reserve ? &*reserve : nullptr, workspace});
  return {};
}

template <class T>
Status call_prepack(const Config& config, const Params<T>& params, Prepacked prepacked) {
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(config, {0, 0}));
  const Model model(config);
  RNNKIT_RETURN_IF_ERROR(check_params(model, params));
  RNNKIT_RETURN_IF_ERROR(check_buffer<T>("prepacked", prepacked, prepacked_size<T>(model)));

  Carver carver = prepacked_stamp<T>(model).write(prepacked.data);
  const PrepackedLayout<T> layout(model, carver);
  for (Index layer = 0; layer < model.layers; ++layer) {
    for (Index direction = 0; direction < model.directions; ++direction) {
      PackedLane<T>(model, model.input_size(layer), layout.lane(layer, direction))
          .pack(kernels_for<T>(Isa::kBest), tensors_of(model, params, layer, direction), {0, 1});
    }
  }
  return {};
}

/// The arguments of any of the three backward calls.
template <class T>
struct BackwardCall {
  Pass pass;
  const Params<T>* params;
  const Sequence<const T>& x;
  const OutputGrads<T>& output_grads;
  const InputGrads<T>& input_grads;
  const ParamGrads<T>& param_grads;
  ConstReserve reserve;
  Deltas deltas_out;
  ConstDeltas deltas_in;
  Workspace workspace;
};

template <class T>
Status check_backward(const Model& model, const Batch& batch, const BackwardCall<T>& call) {
  if (call.params) RNNKIT_RETURN_IF_ERROR(check_params(model, *call.params));
  const ViewChecker views(model, batch);
  RNNKIT_RETURN_IF_ERROR(views.check_x(call.x));
  RNNKIT_RETURN_IF_ERROR(views.check(call.output_grads));
  RNNKIT_RETURN_IF_ERROR(views.check(call.input_grads));
  RNNKIT_RETURN_IF_ERROR(check_param_grads(model, call.param_grads));
  RNNKIT_RETURN_IF_ERROR(check_filled<T>(call.reserve, batch_stamp<T>(kReserveStamp, model, batch),
                                         reserve_size<T>(model, batch)));
  if (call.pass == Pass::kBackwardData) {
    RNNKIT_RETURN_IF_ERROR(
        check_buffer<T>("deltas", call.deltas_out, deltas_size<T>(model, batch)));
  } else if (call.pass == Pass::kBackwardWeights) {
    RNNKIT_RETURN_IF_ERROR(check_filled<T>(
        call.deltas_in, batch_stamp<T>(kDeltasStamp, model, batch), deltas_size<T>(model, batch)));
  }
  return check_buffer<T>("workspace", call.workspace, workspace_size<T>(model, batch, call.pass));
}

template <class T>
Status call_backward(const Config& config, const Batch& batch, const BackwardCall<T>& call,
                     const Runtime& runtime) {
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(config, batch));
  RNNKIT_RETURN_IF_ERROR(check_runtime(runtime));
  const Model model(config);
  RNNKIT_RETURN_IF_ERROR(check_backward(model, batch, call));

  std::optional<DeltasLayout<T>> deltas;
  if (call.pass != Pass::kBackward) {
    Carver carver = call.pass == Pass::kBackwardData
                        ? batch_stamp<T>(kDeltasStamp, model, batch).write(call.deltas_out.data)
                        : Stamp::contents(call.deltas_in.data);
    deltas.emplace(model, batch, carver);
  }
  Carver reserve_carver = Stamp::contents(call.reserve.data);
  const ReserveLayout<T> reserve(model, batch, reserve_carver);
  Carver carver = carve(call.workspace);
  const BackwardLayout<T> workspace(model, batch, call.pass, carver);
  run_driver<Backward<T>>(
      Job<T>(model, batch, workspace.schedule, runtime),
      BackwardArguments<T>{call.params, call.x, call.output_grads, call.input_grads,
                           call.param_grads, reserve, deltas ? &*deltas : nullptr, workspace});
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
