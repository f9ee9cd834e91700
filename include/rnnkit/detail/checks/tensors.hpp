// The rules of a call's inputs, outputs and their gradients.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "rnnkit/detail/checks/batch.hpp"
#include "rnnkit/detail/checks/request.hpp"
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
inline Status check_no_overlap(const char* name, Index width, Axis (&axes)[3]) {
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

/// For a view of T, which is written unless T is const.
template <class T>
Status check_axes(const char* name, Index width, Axis (&&axes)[3]) {
  // In elements. Three such reaches, in bytes, are still addressable.
  constexpr Index kMaxReach = PTRDIFF_MAX / 64;
  for (const Axis& axis : axes) {
    if (axis.count == 0) return {};
    if (axis.stride > kMaxReach / axis.count || axis.stride < -kMaxReach / axis.count) {
      return fail(Code::kOverflow, {name, " has a ", axis.name, " of ", axis.stride,
                                    ", which overflows the address space"});
    }
  }
  return std::is_const_v<T> ? Status{} : check_no_overlap(name, width, axes);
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
    return input("x", x);
  }

  template <class T>
  Status check(const Outputs<T>& outputs) const {
    RNNKIT_RETURN_IF_ERROR(output("y", outputs.y));
    return states("hy", outputs.hy, "cy", outputs.cy);
  }

  template <class T>
  Status check(const OutputGrads<T>& grads) const {
    RNNKIT_RETURN_IF_ERROR(output("dy", grads.dy));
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
    RNNKIT_RETURN_IF_ERROR(input("dx", asked(grads.dx)));
    return states("dhx", asked(grads.dhx), "dcx", asked(grads.dcx));
  }

 private:
  template <class T>
  RNNKIT_INLINE Status input(const char* name, const Sequence<T>& view) const {
    if (!view.strided || !view.data) return {};
    if (view.direction_stride == 0) return strides(name, view, model_.input_size(0), 1);
    return invalid({name, " has a direction_stride, which is only for y and dy"});
  }

  template <class T>
  RNNKIT_INLINE Status output(const char* name, const Sequence<T>& view) const {
    if (!view.strided || !view.data) return {};
    return strides(name, view, model_.output_size, model_.directions);
  }

  template <class T>
  Status strides(const char* name, const Sequence<T>& view, Index width, Index directions) const {
    const bool packed = batch_.layout == Layout::kPacked;
    return check_axes<T>(
        name, width,
        {{"step_stride", view.step_stride, packed ? 1 : batch_.seq_length},
         {"batch_stride", view.batch_stride, packed ? stored_rows(batch_) : batch_.batch_size},
         {"direction_stride", view.direction_stride ? view.direction_stride : width, directions}});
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
    return check_axes<T>(name, width,
                         {{"layer_stride", view.layer_stride, model_.lanes()},
                          {"batch_stride", view.batch_stride, batch_.batch_size},
                          {"", 0, 1}});
  }

  const Model& model_;
  const Batch& batch_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
