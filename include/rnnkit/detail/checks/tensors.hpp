// The rules of a call's inputs, outputs and their gradients.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "rnnkit/detail/checks/batch.hpp"
#include "rnnkit/detail/model/model.hpp"
#include "rnnkit/tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One dimension of a strided view.
struct Axis {
  const char* name;
  Index stride;
  Index count;
};

/// The rows of a view that is written may not overlap: taken from the smallest stride to the
/// largest, each axis must step over all that the ones before it cover.
inline Status check_axes(const char* name, Index width, bool is_written, Axis (&&axes)[3]) {
  constexpr Index kMaxReach = PTRDIFF_MAX / 64;
  for (const Axis& axis : axes) {
    if (axis.count == 0) return {};
    if (axis.stride > kMaxReach / axis.count || axis.stride < -kMaxReach / axis.count) {
      return fail(Code::kOverflow, {name, " has a ", axis.name, " of ", axis.stride,
                                    ", which overflows the address space"});
    }
  }
  if (!is_written) return {};
  const auto order = [&](int first, int second) {
    if (std::abs(axes[first].stride) > std::abs(axes[second].stride))
      std::swap(axes[first], axes[second]);
  };
  order(0, 1);
  order(1, 2);
  order(0, 1);
  Index covered = width;
  for (const Axis& axis : axes) {
    if (axis.count > 1 && std::abs(axis.stride) < covered) {
      return invalid({name, " has a ", axis.name, " of ", axis.stride, ", below the ", covered,
                      " that keeps its rows from overlapping"});
    }
    covered += std::abs(axis.stride) * (axis.count - 1);
  }
  return {};
}

/// `directions` is 0 for x and dx, which have no such axis.
template <class T>
Status check_strides(const char* name, const Sequence<T>& view, const Batch& batch, Index width,
                     Index directions) {
  if (directions == 0 && view.direction_stride != 0) {
    return invalid({name, " has a direction_stride, which is only for y and dy"});
  }
  const bool packed = batch.layout == Layout::kPacked;
  return check_axes(
      name, width, !std::is_const_v<T>,
      {{"step_stride", view.step_stride, packed ? 1 : batch.seq_length},
       {"batch_stride", view.batch_stride, packed ? stored_rows(batch) : batch.batch_size},
       {"direction_stride", view.direction_stride ? view.direction_stride : width,
        std::max<Index>(directions, 1)}});
}

/// Checks the views of one call.
class ViewChecker {
 public:
  ViewChecker(const Model& model, const Batch& batch) : model_(model), batch_(batch) {}

  template <class T>
  Status check(const Inputs<T>& inputs) const {
    RNNKIT_RETURN_IF_ERROR(check_x(inputs.x));
    return states("hx", inputs.hx, "cx", inputs.cx);
  }

  template <class T>
  Status check_x(const Sequence<const T>& x) const {
    if (!x.data && stored_rows(batch_) > 0) return invalid({"x is null"});
    return sequence("x", x, model_.input_size(0), 0);
  }

  template <class T>
  Status check(const Outputs<T>& outputs) const {
    RNNKIT_RETURN_IF_ERROR(sequence("y", outputs.y, model_.output_size, model_.directions));
    return states("hy", outputs.hy, "cy", outputs.cy);
  }

  template <class T>
  Status check(const OutputGrads<T>& grads) const {
    RNNKIT_RETURN_IF_ERROR(sequence("dy", grads.dy, model_.output_size, model_.directions));
    return states("dhy", grads.dhy, "dcy", grads.dcy);
  }

  /// A destination with no elements may be null, and one that is not asked for may be anything.
  template <class T>
  Status check(const InputGrads<T>& grads) const {
    const bool no_states = batch_.batch_size == 0;
    RNNKIT_RETURN_IF_ERROR(
        check_request("dx", grads.dx.req, grads.dx.data.data || stored_rows(batch_) == 0));
    RNNKIT_RETURN_IF_ERROR(check_request("dhx", grads.dhx.req, grads.dhx.data.data || no_states));
    if (model_.cell.has_c()) {
      RNNKIT_RETURN_IF_ERROR(check_request("dcx", grads.dcx.req, grads.dcx.data.data || no_states));
    }
    const auto asked = [](const auto& grad) {
      return grad.req == GradReq::kNull ? decltype(grad.data){} : grad.data;
    };
    RNNKIT_RETURN_IF_ERROR(sequence("dx", asked(grads.dx), model_.input_size(0), 0));
    return states("dhx", asked(grads.dhx), "dcx", asked(grads.dcx));
  }

 private:
  template <class T>
  RNNKIT_INLINE Status sequence(const char* name, const Sequence<T>& view, Index width,
                                Index directions) const {
    if (!view.strided || !view.data) return {};
    return check_strides(name, view, batch_, width, directions);
  }

  template <class T>
  RNNKIT_INLINE Status states(const char* h_name, const State<T>& h, const char* c_name,
                              const State<T>& c) const {
    RNNKIT_RETURN_IF_ERROR(state(h_name, h, model_.output_size));
    if (!model_.cell.has_c()) return {};
    return state(c_name, c, model_.hidden_size);
  }

  template <class T>
  RNNKIT_INLINE Status state(const char* name, const State<T>& view, Index width) const {
    if (!view.strided || !view.data) return {};
    return check_axes(name, width, !std::is_const_v<T>,
                      {{"layer_stride", view.layer_stride, model_.lanes()},
                       {"batch_stride", view.batch_stride, batch_.batch_size},
                       {"", 0, 1}});
  }

  const Model& model_;
  const Batch& batch_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
