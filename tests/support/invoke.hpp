// Makes the calls on the kernels of the file that includes it. It needs no GoogleTest, exceptions
// or other source, so a program for any platform can use it.
#pragma once

#include <cstddef>
#include <vector>

#include "support/arguments.hpp"

namespace rnnkit::test {

template <class T>
Status invoke(Entry entry, const Arguments<T>& arguments) {
  const auto& [config, batch, params, inputs, outputs, output_grads, input_grads, param_grads,
               runtime, workspace, reserve, prepacked, deltas, precision] = arguments;
  switch (entry) {
    case Entry::kInference:
      return forward_inference<T>(config, batch, params, inputs, outputs, workspace, runtime);
    case Entry::kPrepack: return prepack<T>(config, params, prepacked, precision);
    case Entry::kPrepacked:
      return forward_prepacked<T>(config, batch, prepacked, inputs, outputs, workspace, runtime);
    case Entry::kTraining:
      return forward_training<T>(config, batch, params, inputs, outputs, reserve, workspace,
                                 runtime);
    case Entry::kBackwardData:
      return backward_data<T>(config, batch, params, inputs.x, output_grads, input_grads, reserve,
                              deltas, workspace, runtime);
    case Entry::kBackwardWeights:
      return backward_weights<T>(config, batch, inputs.x, param_grads, reserve, deltas, workspace,
                                 runtime);
    default:
      return backward<T>(config, batch, params, inputs.x, output_grads, input_grads, param_grads,
                         reserve, workspace, runtime);
  }
}

/// Runs a pass on tensors that the caller has laid out. kPrepacked packs first, and kBackward and
/// kBackwardData stand for training and then backward in one call or in two. Each buffer is an
/// allocation of its exact size, so that a sanitizer sees any overrun.
template <class T>
Status run_pass(Pass pass, Arguments<T> arguments) {
  using Bytes = std::vector<std::byte>;
  const Config& config = arguments.config;
  const Batch& batch = arguments.batch;
  Bytes prepacked(pass == Pass::kPrepacked ? prepacked_bytes<T>(config, arguments.precision) : 0);
  Bytes reserve(pass >= Pass::kForwardTraining ? reserve_bytes<T>(config, batch) : 0);
  Bytes deltas(pass == Pass::kBackwardData ? deltas_bytes<T>(config, batch) : 0);
  arguments.prepacked = prepacked;
  arguments.reserve = reserve;
  arguments.deltas = deltas;
  const std::vector<Entry> entries_by_pass[] = {
      {Entry::kInference},
      {Entry::kPrepack, Entry::kPrepacked},
      {Entry::kTraining},
      {Entry::kTraining, Entry::kBackward},
      {Entry::kTraining, Entry::kBackwardData, Entry::kBackwardWeights}};
  for (const Entry entry : entries_by_pass[static_cast<std::size_t>(pass)]) {
    Bytes workspace(workspace_bytes<T>(config, batch, pass_of(entry)));
    arguments.workspace = workspace;
    if (const Status status = invoke(entry, arguments); !status.ok()) return status;
  }
  return {};
}

}  // namespace rnnkit::test
