// The selective scan, the matrix state and the causal convolution.
#include <utility>

#include <rnnkit/scans.hpp>

#include "arguments.hpp"

namespace rnnkit::c {
namespace {

template <class T, class Tensor>
auto strided_of(const char* name, const Tensor& tensor) {
  auto view = view_of<Strided, T>(name, tensor.memory);
  if (tensor.strides.rank < 0 || tensor.strides.rank > 4)
    refuse(kInvalid, name, " has a rank of ", tensor.strides.rank, ", outside [0, 4]");
  view.rank = static_cast<int>(tensor.strides.rank);
  std::copy_n(tensor.strides.values, 4, view.strides);
  return view;
}

template <class T>
Grad<Strided<T>> strided_of(const char* name, const rnnkit_strided_grad& grad) {
  if (!is_given(grad.memory)) return {};
  const rnnkit_strided_output tensor = {{grad.memory.data, grad.memory.bytes}, grad.strides};
  return {strided_of<T>(name, tensor), static_cast<GradReq>(grad.memory.request)};
}

template <class Layer, class T, class Tensor, class View, size_t... Indices>
typename Layer::template Tensors<View> tensors_of(const char* name, const Tensor* all,
                                                  const View& state,
                                                  std::index_sequence<Indices...> /*indices*/) {
  for (size_t index = sizeof...(Indices); index < RNNKIT_MAX_SCAN_INPUTS; ++index) {
    if (is_given(all[index].memory))
      refuse(kInvalid, name, "[", index, "] is given, but the scan has ", sizeof...(Indices));
  }
  return {strided_of<T>(name, all[Indices])..., state};
}

/// A layer's Tensors, whose last member is the state. A struct of chars has a byte for each member.
template <class Layer, class T, class Tensor, class View>
auto tensors_of(const char* name, const Tensor* all, const View& state) {
  constexpr size_t kCount = sizeof(typename Layer::template Tensors<char>) - 1;
  return tensors_of<Layer, T>(name, all, state, std::make_index_sequence<kCount>());
}

/// Calls body(layer) with the C++ struct of a scan's kind.
template <class Body>
void with_layer(const rnnkit_scan& scan, const Body& body) {
  const auto& selective = scan.selective;
  const auto& matrix = scan.matrix;
  const auto& conv = scan.conv;
  if (scan.kind < RNNKIT_SELECTIVE_SCAN || scan.kind > RNNKIT_CAUSAL_CONV)
    refuse(kInvalid, "scan.kind has the unknown value ", scan.kind);
  const auto is_kind = [&](int32_t kind, const char* name, const auto& members) {
    if (scan.kind != kind && !is_zero(&members, &members + 1))
      refuse(kInvalid, "scan.", name, " is set, but scan.kind is another");
    return scan.kind == kind;
  };
  const bool is_selective = is_kind(RNNKIT_SELECTIVE_SCAN, "selective", selective);
  const bool is_matrix = is_kind(RNNKIT_MATRIX_STATE, "matrix", matrix);
  if (is_kind(RNNKIT_CAUSAL_CONV, "conv", conv))
    body(CausalConv{conv.channels, conv.width, conv.silu != 0});
  if (is_selective) {
    body(SelectiveScan{selective.channels, selective.states,
                       selective.groups != 0 ? selective.groups : 1, selective.softplus != 0});
  }
  if (!is_matrix) return;
  MatrixState layer = {matrix.heads, matrix.key_size, matrix.value_size};
  if (matrix.decay) layer.decay = enum_named<Decay>("decay", matrix.decay);
  if (matrix.correction) layer.correction = enum_named<Correction>("correction", matrix.correction);
  layer.key_heads = matrix.key_heads;
  if (matrix.scale != 0) layer.scale = matrix.scale;
  layer.unit_norm = matrix.unit_norm != 0;
  if (matrix.eps != 0) layer.eps = matrix.eps;
  body(layer);
}

/// Guards body(layer, batch, T{}).
template <class Body>
rnnkit_status with_scan(const rnnkit_scan* c_scan, const rnnkit_batch* c_batch, Pass pass,
                        rnnkit_error* error, const Body& body) {
  return guard(error, [&] {
    const rnnkit_scan scan = read("scan", c_scan);
    with_layer(scan, [&](const auto& layer) {
      with_scalar(scan.scalar, [&](auto zero) {
        const auto check = [&](const Batch& batch) {
          return scan_check<decltype(zero)>(layer, batch, pass);
        };
        body(layer, batch_of(read("batch", c_batch), check), zero);
      });
    });
  });
}

/// `reserve` is null in inference.
rnnkit_status forward(const rnnkit_scan* scan, const rnnkit_batch* c_batch,
                      const rnnkit_scan_forward_args* c_args, const rnnkit_output* reserve,
                      const rnnkit_runtime* runtime, rnnkit_error* error) {
  return with_scan(
      scan, c_batch, Pass::kInference, error, [&](auto layer, const Batch& batch, auto zero) {
        using T = decltype(zero);
        const rnnkit_scan_forward_args args = read("args", c_args);
        const auto inputs = tensors_of<decltype(layer), T>(
            "inputs", args.inputs, strided_of<T>("initial_state", args.initial_state));
        const ScanOutputs<T> outputs = {strided_of<T>("y", args.y),
                                        strided_of<T>("final_state", args.final_state)};
        const Workspace workspace = {args.workspace.data, args.workspace.bytes};
        HostPool pool(runtime);
        require(reserve ? scan_forward_training<T>(layer, batch, inputs, outputs,
                                                   {reserve->data, reserve->bytes}, workspace,
                                                   pool.runtime())
                        : scan_forward_inference<T>(layer, batch, inputs, outputs, workspace,
                                                    pool.runtime()));
      });
}

}  // namespace

extern "C" {

rnnkit_status rnnkit_scan_workspace_bytes(const rnnkit_scan* scan, const rnnkit_batch* batch,
                                          int32_t pass, size_t* bytes, rnnkit_error* error) {
  const auto which = static_cast<Pass>(pass);
  return with_scan(scan, batch, which, error, [&](auto layer, const Batch& some, auto zero) {
    require(scan_check<decltype(zero)>(layer, some, which));
    *not_null("bytes", bytes) = scan_workspace_bytes<decltype(zero)>(layer, some, which);
  });
}

rnnkit_status rnnkit_scan_reserve_bytes(const rnnkit_scan* scan, const rnnkit_batch* batch,
                                        size_t* bytes, rnnkit_error* error) {
  constexpr Pass kPass = Pass::kForwardTraining;
  return with_scan(scan, batch, kPass, error, [&](auto layer, const Batch& some, auto zero) {
    require(scan_check<decltype(zero)>(layer, some, kPass));
    *not_null("bytes", bytes) = scan_reserve_bytes<decltype(zero)>(layer, some);
  });
}

rnnkit_status rnnkit_scan_forward_inference(const rnnkit_scan* scan, const rnnkit_batch* batch,
                                            const rnnkit_scan_forward_args* args,
                                            const rnnkit_runtime* runtime, rnnkit_error* error) {
  return forward(scan, batch, args, nullptr, runtime, error);
}

rnnkit_status rnnkit_scan_forward_training(const rnnkit_scan* scan, const rnnkit_batch* batch,
                                           const rnnkit_scan_forward_args* args,
                                           rnnkit_output reserve, const rnnkit_runtime* runtime,
                                           rnnkit_error* error) {
  return forward(scan, batch, args, &reserve, runtime, error);
}

rnnkit_status rnnkit_scan_backward(const rnnkit_scan* scan, const rnnkit_batch* batch,
                                   const rnnkit_scan_backward_args* args, rnnkit_input reserve,
                                   const rnnkit_runtime* runtime, rnnkit_error* error) {
  return with_scan(
      scan, batch, Pass::kBackward, error, [&](auto layer, const Batch& some, auto zero) {
        using T = decltype(zero);
        using Layer = decltype(layer);
        const rnnkit_scan_backward_args given = read("args", args);
        const auto dstate = strided_of<T>("initial_state_grad", given.initial_state_grad);
        HostPool pool(runtime);
        require(scan_backward<T>(
            layer, some, tensors_of<Layer, T>("inputs", given.inputs, Strided<const T>()),
            {strided_of<T>("dy", given.dy),
             strided_of<T>("final_state_grad", given.final_state_grad)},
            tensors_of<Layer, T>("grads", given.grads, dstate), {reserve.data, reserve.bytes},
            {given.workspace.data, given.workspace.bytes}, pool.runtime()));
      });
}

}  // extern "C"
}  // namespace rnnkit::c
