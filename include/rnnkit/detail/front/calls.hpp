// What every call does, in run(): it makes a plan, checks its arguments against that, and runs a
// driver. The drivers are in exec/forward.hpp and exec/backward.hpp.
#pragma once

#include "rnnkit/detail/exec/backward.hpp"
#include "rnnkit/detail/exec/forward.hpp"
#include "rnnkit/detail/front/check_arguments.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Checks all that a plan is made from.
template <class T>
Status check_call(const Call<T>& call) {
  RNNKIT_RETURN_IF_ERROR(
      check_sizes<T>(call.source.set, call.config, call.batch, call.pass, call.precision));
  if (!call.batch.lengths) RNNKIT_RETURN_IF_ERROR(check_rows(call.batch));
  RNNKIT_RETURN_IF_ERROR(check_seed(call.batch.dropout, call.pass));
  return check_runtime(call.source.set, call.runtime);
}

template <class Driver, class T>
void run_driver(const Plan<T>& plan, const Arguments<T>& args) {
  const Tensors<T> tensors(plan, args);
  const auto run = [](Team& team, const void* shared) {
    Driver{*static_cast<const Tensors<T>*>(shared)}.run(team);
  };
  Team::run(plan.executor, plan.partition, run, &tensors);
}

/// Fills `args`. It is not inlined, so that the check has left the stack before the driver starts.
template <class T, class AddTensors, class... Buffers>
RNNKIT_NOINLINE Status check_arguments(const Plan<T>& plan, Arguments<T>& args,
                                       const Params<T>* params, const AddTensors& add_tensors,
                                       const Buffers&... buffers) {
  ArgumentCheck<T> check(plan, args);
  if (params) check.add_params(*params);
  (check.add_buffer(buffers), ...);
  add_tensors(check);
  return check.finish();
}

template <class T, class Kind, class Void>
RNNKIT_INLINE void mark_as_filled(const Plan<T>& plan, const Buffer<Kind, Void>& buffer) {
  if constexpr (!std::is_const_v<Void> && kBufferId<Kind> != kWorkspace)
    Header::write(buffer.data, kBufferId<Kind>, plan);
}

/// `params` is null if the call takes none. add_tensors(ArgumentCheck<T>&) adds all its other
/// arguments but the buffers.
template <class Driver, class T, class AddTensors, class... Buffers>
Status run(const Call<T>& call, const Params<T>* params, const AddTensors& add_tensors,
           const Buffers&... buffers) {
  RNNKIT_RETURN_IF_ERROR(check_call(call));
  const Plan<T> plan(call);
  Arguments<T> args;
  RNNKIT_RETURN_IF_ERROR(check_arguments(plan, args, params, add_tensors, buffers...));
  run_driver<Driver>(plan, args);
  (mark_as_filled(plan, buffers), ...);
  return {};
}

template <class T, class... Buffers>
Status run_forward(const Call<T>& call, const Params<T>* params, const Inputs<T>& inputs,
                   const Outputs<T>& outputs, const Buffers&... buffers) {
  const auto add_tensors = [&](ArgumentCheck<T>& check) { check.add_forward(inputs, outputs); };
  return run<Forward<T>>(call, params, add_tensors, buffers...);
}

template <class T, class... Buffers>
Status run_backward(const Call<T>& call, const Params<T>* params, const Sequence<const T>& x,
                    const OutputGrads<T>& output_grads, const InputGrads<T>& input_grads,
                    const ParamGrads<T>& param_grads, const Buffers&... buffers) {
  const auto add_tensors = [&](ArgumentCheck<T>& check) {
    check.add_backward(x, output_grads, input_grads, param_grads);
  };
  return run<Backward<T>>(call, params, add_tensors, buffers...);
}

template <class T>
Status run_prepack(const Call<T>& call, const Params<T>& params, const Prepacked& prepacked) {
  return run<Prepack<T>>(
      call, &params, [](ArgumentCheck<T>& /*check*/) {}, prepacked);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
