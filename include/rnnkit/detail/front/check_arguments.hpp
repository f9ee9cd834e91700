// From the arguments as a caller gives them to checked ones, as the drivers take them.
#pragma once

#include <cstdio>
#include <type_traits>

#include "rnnkit/detail/exec/weight_grads.hpp"
#include "rnnkit/detail/front/buffers.hpp"
#include "rnnkit/detail/front/separate_tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Each add_ function checks some arguments, and puts them into an Arguments. A destination with no
/// elements may be null, and one that is not asked for may be anything.
template <class T>
class ArgumentCheck {
 public:
  ArgumentCheck(const Plan<T>& plan, Arguments<T>& args)
      : plan_(plan), model_(plan.model), batch_(plan.batch), args_(args), views_(plan.batch) {}

  void add_params(const Params<T>& params) {
    args_.params = &params;
    if (views_.require(check_weights(model_, params)) && !params.is_separate())
      views_.add_array("params", params.flat(), static_cast<Index>(params.count()));
  }

  template <class Kind, class Void>
  RNNKIT_INLINE void add_buffer(const Buffer<Kind, Void>& buffer) {
    args_.buffers[kBufferId<Kind>] = open_buffer<T>(plan_, buffer, views_);
  }

  void add_forward(const Inputs<T>& inputs, const Outputs<T>& outputs) {
    add_x(inputs.x, Access::kRead);
    args_.y = outputs.y;
    views_.add_sequence({"y", Access::kWrite, rows_group()}, outputs.y, batch_, model_.h_width(),
                        output_parts(model_.config));
    add_states({"hx", "cx", "inputs.more_states"}, inputs.hx, inputs.cx, inputs.more_states,
               args_.initial_states);
    add_states({"hy", "cy", "outputs.more_states"}, outputs.hy, outputs.cy, outputs.more_states,
               args_.final_states);
    if (has_side_inputs()) add_side_inputs();
  }

  void add_backward(const Sequence<const T>& x, const OutputGrads<T>& from, const InputGrads<T>& to,
                    const ParamGrads<T>& grads) {
    if (!views_.require(check_param_grads(model_, grads))) return;
    args_.param_grads = grads;
    if (wants(grads.flat()))
      views_.add_array("param_grads", grads.flat().data, static_cast<Index>(grads.count()));
    // x is needed only to recompute, and for the gradient of the first layer's w_ih.
    const bool reads_x = batch_.checkpoint_interval > 0 ||
                         multiplies(model_, grads, 0, Space::kX) ||
                         multiplies(model_, grads, model_.directions - 1, Space::kX);
    add_x(x, reads_x ? Access::kRead : Access::kUnused);
    args_.dy = from.dy;
    views_.add_sequence({"dy", Access::kRead, rows_group()}, from.dy, batch_, model_.h_width(),
                        output_parts(model_.config));
    args_.dx = to.dx;
    if (views_.is_wanted("dx", to.dx.req, to.dx.data.data || stored_rows(batch_) == 0)) {
      views_.add_sequence({"dx", access_for(to.dx.req), rows_group()}, to.dx.data, batch_,
                          model_.input_width(0));
    }
    add_states({"dhy", "dcy", "output_grads.more_states"}, from.dhy, from.dcy, from.more_states,
               args_.final_state_grads);
    add_states({"dhx", "dcx", "input_grads.more_states"}, to.dhx, to.dcx, to.more_states,
               args_.initial_state_grads);
    if (has_side_inputs()) add_side_inputs();
    if (to.side_inputs.count > 0) add_side_grads(to.side_inputs);
  }

  /// Checks any separate tensors, and returns the first failure. Call it after every add_.
  const Status& finish() {
    if (views_.ok() &&
        ((args_.params && args_.params->is_separate()) || args_.param_grads.is_separate()))
      SeparateTensors<T>(model_, args_.params, args_.param_grads).check(views_);
    return views_.status();
  }

 private:
  /// Rows may be written in place only in one direction: a second would read replaced ones.
  Index rows_group() const {
    return model_.directions == 1 ? Argument::kSameRows : Argument::kNoGroup;
  }

  bool has_side_inputs() const {
    return batch_.side_inputs.count > 0 || model_.cell().side_width > 0;
  }

  template <class Item>
  RNNKIT_INLINE bool has_count(const char* name, Span<Item> list, Index count) {
    return views_.require(check_array(name,
                                      list.count > 0 ? static_cast<const void*>(list.data) : &list,
                                      list.count, count, "the cell has"));
  }

  RNNKIT_INLINE void add_x(const Sequence<const T>& x, Access access) {
    args_.x = x;
    if (!x.data && stored_rows(batch_) > 0) views_.require(fail(kInvalid, "x is null"));
    views_.add_sequence({"x", access, rows_group()}, x, batch_, model_.input_width(0));
  }

  /// Makes one list of h, c and any more. A State is written unless its scalar is const.
  template <class Given, class U>
  RNNKIT_INLINE void add_states(const char* const (&names)[3], const Given& h, const Given& c,
                                Span<const Given> more, StateViews<U>& list) {
    const Index states = model_.cell().states.size();
    if (more.count > 0 && !has_count(names[2], more, std::max<Index>(states - 2, 0))) return;
    const Given absent;
    for (Index state = 0; state < states; ++state) {
      const Given& given = state == 0       ? h
                           : state == 1     ? c
                           : more.count > 0 ? more.data[state - 2]
                                            : absent;
      list.push_back(add_state(names[std::min<Index>(state, 2)], state, given));
    }
  }

  template <class U>
  RNNKIT_INLINE StateView<U> add_state(const char* name, Index state, const State<U>& given,
                                       GradReq req = GradReq::kWrite) {
    if (!given.data && given.size == kUnknownSize) return {};
    const Index width = model_.cell().states[state];
    const StateView<U> view = {given.data,
                               given.strided ? given.layer_stride : batch_.batch_size * width,
                               given.strided ? given.batch_stride : width, req};
    views_.add_view({name, std::is_const_v<U> ? Access::kRead : access_for(req), state}, given,
                    width,
                    {{"", 0, 1},
                     {"batch_stride", view.batch_stride, batch_.batch_size},
                     {"layer_stride", view.layer_stride, model_.layer_directions()}});
    return view;
  }

  StateView<T> add_state(const char* name, Index state, const Grad<State<T>>& grad) {
    if (!views_.is_wanted(name, grad.req, grad.data.data || batch_.batch_size == 0)) return {};
    return add_state(name, state, grad.data, grad.req);
  }

  RNNKIT_NOINLINE void add_side_inputs() {
    const auto& sides = model_.cell().side_inputs;
    if (!has_count("batch.side_inputs", batch_.side_inputs, sides.size())) return;
    for (Index number = 0; number < sides.size(); ++number) {
      const char* const name = sides[number].name;
      const SideInput& input = batch_.side_inputs.data[number];
      const Index once = side_values(sides[number], batch_), all = once * model_.layer_directions();
      const auto count = static_cast<Index>(input.count);
      if (count != 0 && count != once && count != all) {
        views_.require(fail(kInvalid,
                            "the side input %s has a count of %zu, but needs %" PRId64
                            ", or %" PRId64 " for all layers and directions",
                            name, input.count, once, all));
      } else if (count != 0 && (!input.data || input.is_double != std::is_same_v<T, double>)) {
        views_.require(fail(kInvalid, "the side input %s is %s", name,
                            input.data ? "of another scalar" : "null"));
      } else {
        views_.add_array("batch.side_inputs", static_cast<const T*>(input.data), count);
      }
    }
  }

  RNNKIT_NOINLINE void add_side_grads(Span<const Grad<Span<T>>> grads) {
    args_.side_grads = grads;
    const auto& sides = model_.cell().side_inputs;
    if (!has_count("input_grads.side_inputs", grads, sides.size())) return;
    for (Index number = 0; number < sides.size(); ++number) {
      const auto [grad, req] = grads.data[number];
      const Index all = side_values(sides[number], batch_) * model_.layer_directions();
      char name[64];
      std::snprintf(name, sizeof name, "the gradient of %s", sides[number].name);
      if (views_.is_wanted(name, req, grad.data || all == 0) &&
          views_.require(check_array(name, grad.data, grad.count, all)))
        views_.add_array("input_grads.side_inputs", grad.data, all);
    }
  }

  const Plan<T>& plan_;
  const Model& model_;
  const Batch& batch_;
  Arguments<T>& args_;
  ViewCheck views_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
