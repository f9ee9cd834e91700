// The calls that api.hpp declares. Each gathers its arguments for run(), which makes a plan, checks
// them against it, and runs it.
#pragma once

#include "rnnkit/detail/exec/backward.hpp"
#include "rnnkit/detail/exec/forward.hpp"
#include "rnnkit/detail/front/buffers.hpp"
#include "rnnkit/detail/front/check_overlaps.hpp"
#include "rnnkit/detail/front/check_tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
Status check_sizes(const Config& config, const Batch& batch, Pass pass, Precision precision) {
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(config, batch, pass, precision));
  return check_addressable<T>(config, batch, pass, precision);
}

template <class T>
std::size_t size_of_buffer(BufferId which, const Config& config, const Batch& batch, Pass pass,
                           Precision precision) {
  if (!check_sizes<T>(config, batch, pass, precision).ok()) return 0;
  return buffer_bytes(MemoryLayout<T>(Model(config, precision, kLine<T>), batch, pass), which);
}

/// What a plan is made from.
struct Call {
  const Config& config;
  const Batch& batch;
  Pass pass;
  const Runtime& runtime;
  Precision precision = config.precision;
};

template <class Program, class T>
Status run(const Call& call, CallArguments<T>& args) {
  RNNKIT_RETURN_IF_ERROR(
      check_call<T>(call.config, call.batch, call.pass, call.runtime, call.precision));
  RNNKIT_RETURN_IF_ERROR(check_addressable<T>(call.config, call.batch, call.pass, call.precision));
  const Plan<T> plan(call.config, call.batch, call.pass, call.runtime, call.precision);
  if (args.params) {
    RNNKIT_RETURN_IF_ERROR(check_params(plan.model, *args.params));
    RNNKIT_RETURN_IF_ERROR(check_weight_range(plan.model, *args.params));
  }
  if (is_backward(call.pass))
    RNNKIT_RETURN_IF_ERROR(check_param_grads(plan.model, args.param_grads));
  RNNKIT_RETURN_IF_ERROR(open_buffers(plan, args));
  RNNKIT_RETURN_IF_ERROR(check_tensors(plan, args));
  RNNKIT_RETURN_IF_ERROR(check_overlaps(plan, args));

  const Tensors<T> tensors(plan, args);
  Team::run(plan.executor, plan.partition, Program{tensors});
  write_headers(plan, args);
  return {};
}

template <class T>
RNNKIT_INLINE Status run_forward(const Call& call, CallArguments<T>& args, const Inputs<T>& inputs,
                                 const Outputs<T>& outputs) {
  const State<const T> first_states[] = {inputs.hx, inputs.cx};
  const Grad<State<T>> last_states[] = {{outputs.hy, GradReq::kWrite},
                                        {outputs.cy, GradReq::kWrite}};
  args.x = inputs.x;
  args.y = outputs.y;
  args.more_first_states = inputs.more_states;
  args.more_outputs = outputs.more_states;
  args.first_states = first_states;
  args.last_states = last_states;
  return run<Forward<T>>(call, args);
}

template <class T>
Status run_backward(const Call& call, CallArguments<T>& args, const OutputGrads<T>& output_grads,
                    const InputGrads<T>& input_grads) {
  const State<const T> first_states[] = {output_grads.dhy, output_grads.dcy};
  const Grad<State<T>> last_states[] = {input_grads.dhx, input_grads.dcx};
  args.dy = output_grads.dy;
  args.dx = input_grads.dx;
  args.more_first_states = output_grads.more_states;
  args.more_state_grads = input_grads.more_states;
  args.side_grads = input_grads.side_inputs;
  args.first_states = first_states;
  args.last_states = last_states;
  return run<Backward<T>>(call, args);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
