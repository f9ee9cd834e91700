// The sizes, and the calls on whole batches.
#include <array>

#include "arguments.hpp"

namespace rnnkit::c {
namespace {

template <class T>
State<const T> state_of(const char* name, const rnnkit_input& input) {
  return view_of<State, T>(name, input);
}
template <class T>
State<T> state_of(const char* name, const rnnkit_output& output) {
  return view_of<State, T>(name, output);
}
template <class T>
Grad<State<T>> state_of(const char* name, const rnnkit_grad& grad) {
  if (grad.request == RNNKIT_NULL) return {};
  return {view_of<State, T>(name, grad), static_cast<GradReq>(grad.request)};
}

/// Converts the first `count` of an array, and refuses any later one that is given.
template <class Memory, size_t Size, class Convert>
auto list_of(const char* name, const Memory (&all)[Size], size_t count, const Convert& convert) {
  std::array<decltype(convert(name, all[0])), Size> list;
  for (size_t index = 0; index < Size; ++index) {
    if (index < count) {
      list[index] = convert(name, all[index]);
    } else if (is_given(all[index])) {
      refuse(kInvalid, name, "[", index, "] is given, but the cell has ", count);
    }
  }
  return list;
}

/// What every call on a batch starts from. It points into itself, and so is never copied.
template <class T>
class Call {
 public:
  Call(const rnnkit_config& handle, const rnnkit_batch* c_batch, Pass pass)
      : config(handle.config), handle_(handle) {
    const rnnkit_batch given = read("batch", c_batch);
    batch = batch_of(given, [&](const Batch& some) { return check<T>(config, some, pass); });
    sides_ = list_of("side_inputs", given.side_inputs, side_count(), [](auto name, auto input) {
      const Span<const T> values = span_of<T>(name, input);
      return SideInput(values.data, values.count);
    });
    batch.side_inputs = {sides_.data(), side_count()};
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Takes a size, which is 0 if the batch or the config does not suit the pass.
  size_t checked(size_t bytes, Pass pass) const {
    if (bytes == 0) require(check<T>(config, batch, pass));
    return bytes;
  }

  /// Calls run(inputs, outputs, workspace, runtime).
  template <class Run>
  void forward(const rnnkit_forward_args* c_args, HostPool pool, const Run& run) const {
    const rnnkit_forward_args args = read("args", c_args);
    const auto first = states("initial_states", args.initial_states);
    const auto last = states("final_states", args.final_states);
    require(run(Inputs<T>{view_of<Sequence, T>("x", args.x), first[0], first[1], more(first)},
                Outputs<T>{view_of<Sequence, T>("y", args.y), last[0], last[1], more(last)},
                Workspace(args.workspace.data, args.workspace.bytes), pool.runtime()));
  }

  void backward(const rnnkit_input& params, const rnnkit_backward_args* c_args,
                const rnnkit_input& reserve, HostPool pool) const {
    const rnnkit_backward_args args = read("args", c_args);
    const auto last = states("final_state_grads", args.final_state_grads);
    const auto first = states("initial_state_grads", args.initial_state_grads);
    const auto sides = list_of("side_input_grads", args.side_input_grads, side_count(), grad_of);
    const auto [dx, dx_request] = grad_of("dx", args.dx);
    const auto [flat, flat_request] = grad_of("param_grads", args.param_grads);
    const rnnkit_output dx_memory = {dx.data, dx.count * sizeof(T)};
    require(
        rnnkit::backward<T>(config, batch, params_of<T>(params), view_of<Sequence, T>("x", args.x),
                            {view_of<Sequence, T>("dy", args.dy), last[0], last[1], more(last)},
                            {{view_of<Sequence, T>("dx", dx_memory), dx_request},
                             first[0],
                             first[1],
                             more(first),
                             {sides.data(), side_count()}},
                            {flat.data, flat.count, flat_request}, {reserve.data, reserve.bytes},
                            {args.workspace.data, args.workspace.bytes}, pool.runtime()));
  }

  const Config& config;
  Batch batch;

 private:
  size_t side_count() const { return handle_.side_inputs.size(); }

  /// A destination that is not asked for may be anything.
  static Grad<Span<T>> grad_of(const char* name, const rnnkit_grad& grad) {
    if (grad.request == RNNKIT_NULL) return {};
    return {span_of<T>(name, grad), static_cast<GradReq>(grad.request)};
  }

  template <class Memory>
  auto states(const char* name, const Memory (&all)[RNNKIT_MAX_STATES]) const {
    return list_of(name, all, handle_.state_widths.size(),
                   [](auto own, const Memory& memory) { return state_of<T>(own, memory); });
  }

  /// The states after h and c.
  template <class View>
  Span<const View> more(const std::array<View, RNNKIT_MAX_STATES>& all) const {
    return {all.data() + 2, std::max<size_t>(handle_.state_widths.size(), 2) - 2};
  }

  const rnnkit_config& handle_;
  std::array<SideInput, RNNKIT_MAX_SIDE_INPUTS> sides_;
};

/// Guards body(call, T{}), in the config's scalar.
template <class Body>
rnnkit_status with_call(const rnnkit_config* config, const rnnkit_batch* batch, Pass pass,
                        rnnkit_error* error, const Body& body) {
  return guard(error, [&] {
    with_scalar(valid(config).scalar,
                [&](auto zero) { body(Call<decltype(zero)>(*config, batch, pass), zero); });
  });
}

}  // namespace

extern "C" {

rnnkit_status rnnkit_workspace_bytes(const rnnkit_config* config, const rnnkit_batch* batch,
                                     int32_t pass, size_t* bytes, rnnkit_error* error) {
  const auto which = static_cast<Pass>(pass);
  return with_call(config, batch, which, error, [&](const auto& call, auto zero) {
    if (pass > RNNKIT_BACKWARD) refuse(kInvalid, "pass has the unknown value ", pass);
    const size_t size = workspace_bytes<decltype(zero)>(call.config, call.batch, which);
    *not_null("bytes", bytes) = call.checked(size, which);
  });
}

rnnkit_status rnnkit_reserve_bytes(const rnnkit_config* config, const rnnkit_batch* batch,
                                   size_t* bytes, rnnkit_error* error) {
  return with_call(config, batch, Pass::kForwardTraining, error, [&](const auto& call, auto zero) {
    const size_t size = reserve_bytes<decltype(zero)>(call.config, call.batch);
    *not_null("bytes", bytes) = call.checked(size, Pass::kForwardTraining);
  });
}

rnnkit_status rnnkit_prepacked_bytes(const rnnkit_config* config, size_t* bytes,
                                     rnnkit_error* error) {
  rnnkit_batch empty = {};
  empty.struct_size = sizeof empty;
  return with_call(config, &empty, Pass::kPrepacked, error, [&](const auto& call, auto zero) {
    const size_t size = prepacked_bytes<decltype(zero)>(call.config);
    *not_null("bytes", bytes) = call.checked(size, Pass::kPrepacked);
  });
}

rnnkit_status rnnkit_forward_inference(const rnnkit_config* config, const rnnkit_batch* batch,
                                       rnnkit_input params, const rnnkit_forward_args* args,
                                       const rnnkit_runtime* runtime, rnnkit_error* error) {
  return with_call(config, batch, Pass::kInference, error, [&](const auto& call, auto zero) {
    using T = decltype(zero);
    call.forward(args, HostPool(runtime), [&](const auto&... rest) {
      return forward_inference<T>(call.config, call.batch, params_of<T>(params), rest...);
    });
  });
}

rnnkit_status rnnkit_prepack(const rnnkit_config* config, rnnkit_input params,
                             rnnkit_output prepacked, rnnkit_error* error) {
  return guard(error, [&] {
    with_scalar(valid(config).scalar, [&](auto zero) {
      using T = decltype(zero);
      require(prepack<T>(config->config, params_of<T>(params), {prepacked.data, prepacked.bytes}));
    });
  });
}

rnnkit_status rnnkit_forward_prepacked(const rnnkit_config* config, const rnnkit_batch* batch,
                                       rnnkit_input prepacked, const rnnkit_forward_args* args,
                                       const rnnkit_runtime* runtime, rnnkit_error* error) {
  return with_call(config, batch, Pass::kPrepacked, error, [&](const auto& call, auto zero) {
    using T = decltype(zero);
    call.forward(args, HostPool(runtime), [&](const auto&... rest) {
      return forward_prepacked<T>(call.config, call.batch, {prepacked.data, prepacked.bytes},
                                  rest...);
    });
  });
}

rnnkit_status rnnkit_forward_training(const rnnkit_config* config, const rnnkit_batch* batch,
                                      rnnkit_input params, const rnnkit_forward_args* args,
                                      rnnkit_output reserve, const rnnkit_runtime* runtime,
                                      rnnkit_error* error) {
  return with_call(config, batch, Pass::kForwardTraining, error, [&](const auto& call, auto zero) {
    using T = decltype(zero);
    call.forward(args, HostPool(runtime), [&](const auto& in, const auto& out, auto... rest) {
      return forward_training<T>(call.config, call.batch, params_of<T>(params), in, out,
                                 {reserve.data, reserve.bytes}, rest...);
    });
  });
}

rnnkit_status rnnkit_backward(const rnnkit_config* config, const rnnkit_batch* batch,
                              rnnkit_input params, const rnnkit_backward_args* args,
                              rnnkit_input reserve, const rnnkit_runtime* runtime,
                              rnnkit_error* error) {
  return with_call(config, batch, Pass::kBackward, error, [&](const auto& call, auto /*zero*/) {
    call.backward(params, args, reserve, HostPool(runtime));
  });
}

}  // extern "C"
}  // namespace rnnkit::c
