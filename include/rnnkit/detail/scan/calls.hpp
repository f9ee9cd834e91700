// What every scan call does: it makes a plan, checks its arguments against that, and runs a driver.
// The drivers, in forward.hpp and backward.hpp, hand blocks to selective.inc, matrix.inc or
// conv.inc.
#pragma once

#include <cstddef>

#include "rnnkit/detail/scan/backward.hpp"
#include "rnnkit/detail/scan/checks.hpp"
#include "rnnkit/detail/scan/forward.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T, class Layer>
Status check_scan(const Layer& layer, const Batch& batch, Pass pass) {
  RNNKIT_RETURN_IF_ERROR(ScanLayer<Layer>::check(layer));
  return check_scan_shape<T>(ScanLayer<Layer>::describe(layer), scratch_of<T, Layer>, batch, pass);
}

/// The size that a caller is told; 0 for an invalid request.
template <class T, class Layer>
std::size_t size_of_scan_buffer(BufferId which, const Layer& layer, const Batch& batch, Pass pass) {
  if (!check_scan<T>(layer, batch, pass).ok()) return 0;
  const ScanSpec spec = ScanLayer<Layer>::describe(layer);
  const ScanLayout<T> layout(spec, scratch_of<T, Layer>, batch, pass);
  return static_cast<std::size_t>(buffer_bytes(layout, which));
}

/// The groups of arguments that may be the same view.
enum : Index { kStateInPlace, kValuesInPlace };

/// add_rest(plan, check, args) adds every argument but the buffers and the inputs. `over_values` is
/// the output that may lie over x or v, if there is one, and `to_fill` the reserve, if it is
/// written.
template <class Driver, class T, unsigned Set, class Layer, class AddRest>
Status run_scan(const Layer& layer, const Batch& batch, Pass pass,
                const ScanInputs<Layer, T>& inputs, const Strided<T>& over_values,
                const Reserve* to_fill, const Workspace& workspace, const Runtime& runtime,
                const AddRest& add_rest) {
  RNNKIT_RETURN_IF_ERROR(check_scan<T>(layer, batch, pass));
  if (!batch.lengths) RNNKIT_RETURN_IF_ERROR(check_rows(batch));
  RNNKIT_RETURN_IF_ERROR(check_runtime(Set, runtime));
  const ScanSpec spec = ScanLayer<Layer>::describe(layer);
  ScanPlan<T> plan = {spec, batch, {spec, scratch_of<T, Layer>, batch, pass}, 0};
  const auto list = ScanLayer<Layer>::list(inputs);
  ScanArguments<T> args;
  {
    ScanCheck<T> check(plan);
    const Index values_group = check.group_if_same(
        spec.inputs[spec.values].axes, *list.data()[spec.values], over_values, kValuesInPlace);
    for (int index = 0; index < spec.count; ++index) {
      const Index group = index == spec.values ? values_group : Argument::kNoGroup;
      args.inputs[index] = check.add_input(spec.inputs[index], *list.data()[index], group);
      plan.given |= args.inputs[index].data ? 1U << index : 0;
    }
    add_rest(plan, check, args);
    if (to_fill) args.reserve = open_buffer<T>(plan, *to_fill, check);
    args.workspace = open_buffer<T>(plan, workspace, check);
    if (!check.ok()) return check.status();
  }

  constexpr bool kIsBackward = std::is_same_v<Driver, ScanBackward<T>>;
  const ScanKernels<T> kernels =
      choose_scan_kernels<T, Set, Layer, kIsBackward>(resolved_isa(runtime.isa, Set));
  const Driver driver(plan, kernels, args);
  const auto run = [](Team& team, const void* shared) {
    static_cast<const Driver*>(shared)->run(team);
  };
  Team::run(runtime.executor, partition_of(plan, pass, driver.jobs(), runtime), run, &driver);
  if (to_fill) Header::write(to_fill->data, kReserve, plan);
  return {};
}

/// `reserve` is null in inference.
template <class T, unsigned Set, class Layer>
Status run_scan_forward(const Layer& layer, const Batch& batch, const ScanInputs<Layer, T>& inputs,
                        const ScanOutputs<T>& outputs, const Reserve* reserve,
                        const Workspace& workspace, const Runtime& runtime) {
  const auto add_rest = [&](const ScanPlan<T>& plan, ScanCheck<T>& check, ScanArguments<T>& args) {
    const ScanAxes& axes = plan.spec.state_axes;
    const Index group = check.group_if_same(axes, inputs.state, outputs.state, kStateInPlace);
    args.state_in = check.add("inputs.state", axes, inputs.state, group);
    args.state_out = check.add("outputs.state", axes, outputs.state, group);
    args.y = check.add("y", plan.spec.inputs[plan.spec.values].axes, outputs.y, kValuesInPlace);
  };
  // Backward needs x again, so training may not write over it.
  return run_scan<ScanForward<T>, T, Set>(
      layer, batch, reserve ? Pass::kForwardTraining : Pass::kInference, inputs,
      reserve ? nullptr : outputs.y, reserve, workspace, runtime, add_rest);
}

template <class T, unsigned Set, class Layer>
Status run_scan_backward(const Layer& layer, const Batch& batch, const ScanInputs<Layer, T>& inputs,
                         const ScanOutputs<const T>& output_grads, const ScanGrads<Layer, T>& grads,
                         const ConstReserve& reserve, const Workspace& workspace,
                         const Runtime& runtime) {
  const auto add_rest = [&](const ScanPlan<T>& plan, ScanCheck<T>& check, ScanArguments<T>& args) {
    const ScanSpec& spec = plan.spec;
    const auto list = ScanLayer<Layer>::list(grads);
    for (int index = 0; index < spec.count; ++index) {
      args.grads[index] =
          check.add_grad(spec.inputs[index], args.inputs[index].data, *list.data()[index]);
      args.wanted |= args.grads[index].data ? 1U << index : 0;
    }
    const ScanTensor state = {"state", "grads.state", spec.state_axes, Need::kOrZero};
    const Index group =
        check.group_if_same(state.axes, output_grads.state, grads.state.data, kStateInPlace);
    args.state_in = check.add("output_grads.state", state.axes, output_grads.state, group);
    args.state_out = check.add_grad(state, true, grads.state, group);
    args.dy = check.add("output_grads.y", spec.inputs[spec.values].axes, output_grads.y);
    args.reserve = open_buffer<T>(plan, reserve, check);
  };
  return run_scan<ScanBackward<T>, T, Set>(layer, batch, Pass::kBackward, inputs, {}, nullptr,
                                           workspace, runtime, add_rest);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
