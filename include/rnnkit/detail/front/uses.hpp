// Which bytes of each argument a call reads or writes.
#pragma once

#include "rnnkit/detail/exec/weight_grads.hpp"
#include "rnnkit/detail/front/check_call.hpp"
#include "rnnkit/detail/front/region.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A buffer as the caller lends it. One pointer serves readers and writers; readers only read.
struct Lent {
  void* data;
  std::size_t bytes;  ///< Once it is opened, only those that its size function asks for.
  bool is_given;
  bool is_written;
};

template <class T>
struct CallArguments : Arguments<T> {
  template <class... Buffers>
  RNNKIT_INLINE explicit CallArguments(const Params<T>* given_params, const Buffers&... given) {
    this->params = given_params;
    (lend(given), ...);
  }

  template <class Kind, class Void>
  RNNKIT_INLINE void lend(const Buffer<Kind, Void>& buffer) {
    constexpr BufferId kWhich = std::is_same_v<Kind, WorkspaceKind> ? kWorkspace
                                : std::is_same_v<Kind, ReserveKind> ? kReserve
                                : std::is_same_v<Kind, DeltasKind>  ? kDeltas
                                                                    : kPrepacked;
    lent[kWhich] = {const_cast<void*>(buffer.data), buffer.bytes, true, !std::is_const_v<Void>};
  }

  Lent lent[kBufferCount] = {};
};

inline const char* first_state_name(bool backward, Index state) {
  constexpr const char* kNames[2][3] = {{"hx", "cx", "inputs.more_states"},
                                        {"dhy", "dcy", "output_grads.more_states"}};
  return kNames[backward][std::min<Index>(state, 2)];
}

inline const char* last_state_name(bool backward, Index state) {
  constexpr const char* kNames[2][3] = {{"hy", "cy", "outputs.more_states"},
                                        {"dhx", "dcx", "input_grads.more_states"}};
  return kNames[backward][std::min<Index>(state, 2)];
}

/// What is read comes before what is written.
enum class Role { kX, kDy, kFirstState, kOutput, kLastState, kParamGrad, kOther };

struct Use {
  const char* name;
  Role role;    ///< kOutput is y or dx, and kParamGrad a separate tensor.
  GradReq req;  ///< kNull if it is only read.
  Region region;
  Index number = kNone;           ///< Of a state, or of a separate tensor,
  Index layer_direction = kNone;  ///< which also has this.
};

/// With its padding, for a view whose strides are valid. Ragged rows count as the steps of one
/// sequence.
template <class T>
RNNKIT_INLINE Region region_of(const Sequence<T>& view, const Batch& batch, Index width,
                               Index directions) {
  constexpr Index kBytes = sizeof(T);
  const Index rows = stored_rows(batch);
  if (rows == 0) return {};
  const SequenceView<T> strides = view_of(view, batch, width * directions, false);
  const Index row = strides.batch_stride * kBytes;
  const Index half = view.strided && view.direction_stride ? view.direction_stride : width;
  Region region = {address_of(view.data), width * kBytes};
  region.axes[Region::kStep] = {strides.is_packed ? row * (batch.lengths ? 1 : batch.batch_size)
                                                  : strides.step_stride * kBytes,
                                is_ragged(batch) ? rows : batch.seq_length};
  region.axes[Region::kSequence] = {row, is_ragged(batch) ? 1 : batch.batch_size};
  region.axes[Region::kLayer] = {half * kBytes, directions};
  region.hull = {region.first, region.first + rows * directions * region.width};
  return view.strided ? region.find_hull() : region;
}

template <class T>
RNNKIT_INLINE Region region_of(const State<T>& view, const Batch& batch, Index width,
                               Index layer_directions) {
  constexpr Index kBytes = sizeof(T);
  if (batch.batch_size == 0) return {};
  Region region = {address_of(view.data), width * kBytes};
  region.axes[Region::kSequence] = {(view.strided ? view.batch_stride : width) * kBytes,
                                    batch.batch_size};
  region.axes[Region::kLayer] = {
      (view.strided ? view.layer_stride : batch.batch_size * width) * kBytes, layer_directions};
  region.hull = {region.first, region.first + layer_directions * batch.batch_size * region.width};
  return view.strided ? region.find_hull() : region;
}

template <class T>
RNNKIT_INLINE Region region_of(const T* first, Index count) {
  return Region::of({address_of(first), address_of(first) + count * Index{sizeof(T)}});
}

/// Backward needs x only to recompute, and for the gradient of the first layer's w_ih.
template <class T>
RNNKIT_INLINE bool reads_x(const Plan<T>& plan, const Arguments<T>& args) {
  if (!is_backward(plan.pass) || plan.batch.checkpoint_interval > 0) return true;
  const Model& model = plan.model;
  return multiplies(model, args.param_grads, 0, Space::kX) ||
         multiplies(model, args.param_grads, model.directions - 1, Space::kX);
}

/// Only kWrite touches the padding.
template <class T, class Uses>
RNNKIT_INLINE void add_sequence(Uses& uses, Use use, const Sequence<T>& view, const Batch& batch,
                                Index width, Index directions) {
  if (!view.data) return;
  use.region = region_of(view, batch, width, directions);
  if (use.req != GradReq::kWrite && !is_ragged(batch)) use.region.lengths = batch.lengths;
  uses.add(use);
}

/// The most that add_uses() adds.
inline constexpr Index kMaxUses = 8 + 2 * (kMaxStates + kMaxSideInputs) + kBufferCount;

/// Calls uses.add() for all but the separate tensors of the parameters and their gradients, and
/// uses.add_in_place() for a first state that is also the last. The arguments are otherwise valid.
template <class T, class Uses>
RNNKIT_INLINE void add_uses(const Plan<T>& plan, const CallArguments<T>& args, Uses& uses) {
  constexpr GradReq kRead = GradReq::kNull;
  const Model& model = plan.model;
  const Batch& batch = plan.batch;
  const bool backward = is_backward(plan.pass);
  if (reads_x(plan, args))
    add_sequence(uses, {"x", Role::kX, kRead, {}}, args.x, batch, model.input_width(0), 1);
  add_sequence(uses, {"y", Role::kOutput, GradReq::kWrite, {}}, args.y, batch, model.h_width(),
               output_parts(model.config));
  add_sequence(uses, {"dy", Role::kDy, kRead, {}}, args.dy, batch, model.h_width(),
               output_parts(model.config));
  if (wants(args.dx)) {
    add_sequence(uses, {"dx", Role::kOutput, args.dx.req, {}}, args.dx.data, batch,
                 model.input_width(0), 1);
  }
  for (Index state = 0; args.first_states && state < model.cell().states.size(); ++state) {
    const Index width = model.cell().states[state];
    const State<const T> first = args.first_state(state);
    const auto [last, req] = args.last_state(state);
    if (req != GradReq::kNull && last.data) {
      uses.add({last_state_name(backward, state), Role::kLastState, req,
                region_of(last, batch, width, model.layer_directions()), state});
    }
    if (!first.data) continue;
    const Use use = {first_state_name(backward, state), Role::kFirstState, kRead,
                     region_of(first, batch, width, model.layer_directions()), state};
    if (req != GradReq::kNull && first.data == last.data && !first.strided && !last.strided) {
      uses.add_in_place(use);
    } else {
      uses.add(use);
    }
  }
  if (batch.lengths)
    uses.add({"lengths", Role::kOther, kRead, region_of(batch.lengths, batch.batch_size)});
  add_sequence<const std::uint8_t>(uses, {"resets", Role::kOther, kRead, {}}, batch.resets, batch,
                                   1, 1);
  add_sequence<const std::uint8_t>(uses, {"mask", Role::kOther, kRead, {}}, batch.mask, batch, 1,
                                   1);
  for (Index number = 0; args.first_states && number < model.cell().side_inputs.size(); ++number) {
    const SideInput& input = batch.side_inputs.data[number];
    uses.add({"batch.side_inputs", Role::kOther, kRead,
              region_of(static_cast<const T*>(input.data), static_cast<Index>(input.count))});
    if (const auto [grad, req] = args.side_grad(number); req != GradReq::kNull) {
      uses.add({"input_grads.side_inputs", Role::kOther, req,
                region_of<T>(grad.data, static_cast<Index>(grad.count))});
    }
  }
  if (args.params && !args.params->is_separate()) {
    uses.add({"params", Role::kOther, kRead,
              region_of(args.params->flat(), static_cast<Index>(args.params->count()))});
  }
  if (const Grad<T*> flat = args.param_grads.flat(); wants(flat)) {
    uses.add({"param_grads", Role::kOther, flat.req,
              region_of(flat.data, static_cast<Index>(args.param_grads.count()))});
  }
  RNNKIT_UNROLL
  for (Index which = 0; which < kBufferCount; ++which) {
    const Lent& buffer = args.lent[which];
    uses.add(
        {kBufferNames[which], Role::kOther, buffer.is_written ? GradReq::kWrite : kRead,
         region_of(static_cast<const std::byte*>(buffer.data), static_cast<Index>(buffer.bytes))});
  }
}

/// One separate tensor of the parameters or of their gradients; with an empty region if unused.
template <class T>
Use separate_use(const Model& model, const Arguments<T>& args, bool is_grad, Index index) {
  const Index lowest = model.first_tensor(model.directions);
  const Index each = model.cell(index >= lowest).params.size();
  const Index layer_direction =
      index < lowest ? index / each : model.directions + (index - lowest) / each;
  const Index number = index - model.first_tensor(layer_direction);
  Use use = {"params", Role::kOther, GradReq::kNull, {}, number, layer_direction};
  const T* data = nullptr;
  if (!is_grad) {
    data = find_param(model, *args.params, layer_direction, number);
  } else if (const Grad<T*> grad = find_param(model, args.param_grads, layer_direction, number);
             wants(grad)) {
    use = {"param_grads", Role::kParamGrad, grad.req, {}, number, layer_direction};
    data = grad.data;
  }
  const ParamSpec& spec = model.cell_of(layer_direction).params[number];
  if (data) use.region = region_of(data, spec.rows * spec.columns);
  return use;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
