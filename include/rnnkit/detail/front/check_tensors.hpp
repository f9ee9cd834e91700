// The rules of a call's inputs, outputs and their gradients.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "rnnkit/detail/front/check_call.hpp"
#include "rnnkit/detail/front/check_params.hpp"
#include "rnnkit/detail/front/uses.hpp"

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
      return fail(kInvalid,
                  "%s has a %s of %" PRId64 ", below the %" PRId64
                  " that keeps its rows from overlapping",
                  name, axis.name, axis.stride, covered);
    }
    covered += std::abs(axis.stride) * (axis.count - 1);
  }
  return {};
}

/// For a view of T, which is written unless T is const.
template <class T>
Status check_axes(const char* name, Index width, Axis (&&axes)[3]) {
  // In elements. Three such reaches, in bytes, still fit an Index.
  constexpr Index kMaxReach = INT64_MAX / 64;
  for (const Axis& axis : axes) {
    if (axis.count == 0) return {};
    if (axis.stride > kMaxReach / axis.count || axis.stride < -kMaxReach / axis.count) {
      return fail(Code::kOverflow, "%s has a %s of %" PRId64 ", which overflows the address space",
                  name, axis.name, axis.stride);
    }
  }
  return std::is_const_v<T> ? Status{} : check_no_overlap(name, width, axes);
}

inline Status check_hull(const char* name, const Region& region) {
  if (region.hull.size() <= kMaxObjectBytes) return {};
  return fail(Code::kOverflow, "%s spans %" PRId64 " bytes, which overflow the address space", name,
              region.hull.size());
}

/// For a view that knows its size.
template <class View>
RNNKIT_NOINLINE Status check_fits(const char* name, const View& view, const Region& region) {
  if (region.hull.empty()) return {};
  if (region.hull.begin < region.first)
    return fail(kInvalid, "%s has a negative stride, which leads out of its container", name);
  const std::size_t needed = static_cast<std::size_t>(region.hull.size()) / sizeof *view.data;
  if (needed <= view.size) return {};
  return fail(kInvalid, "%s has a size of %zu, but needs %zu", name, view.size, needed);
}

/// `directions` is 0 for a tensor that feeds the first layer.
template <class T>
RNNKIT_INLINE Status check_sequence(const char* name, const Sequence<T>& view, const Batch& batch,
                                    Index width, Index directions) {
  const Index halves = std::max<Index>(directions, 1);
  if (view.strided && (view.data || view.size != kUnknownSize)) {
    if (directions == 0 && view.direction_stride != 0)
      return fail(kInvalid, "%s has a direction_stride, which is only for y and dy", name);
    const bool packed = batch.layout == Layout::kPacked;
    RNNKIT_RETURN_IF_ERROR(check_axes<T>(
        name, width,
        {{"step_stride", view.step_stride, packed ? 1 : batch.seq_length},
         {"batch_stride", view.batch_stride, packed ? stored_rows(batch) : batch.batch_size},
         {"direction_stride", view.direction_stride ? view.direction_stride : width, halves}}));
  }
  if (kHasSmallAddresses && (view.data || view.size != kUnknownSize))
    RNNKIT_RETURN_IF_ERROR(check_hull(name, region_of(view, batch, width, halves)));
  if (view.size == kUnknownSize) return {};
  return check_fits(name, view, region_of(view, batch, width, halves));
}

template <class T>
RNNKIT_INLINE Status check_state(const char* name, const State<T>& view, const Model& model,
                                 const Batch& batch, Index width) {
  if (view.strided && (view.data || view.size != kUnknownSize)) {
    RNNKIT_RETURN_IF_ERROR(
        check_axes<T>(name, width,
                      {{"layer_stride", view.layer_stride, model.layer_directions()},
                       {"batch_stride", view.batch_stride, batch.batch_size},
                       {"", 0, 1}}));
  }
  if (kHasSmallAddresses && (view.data || view.size != kUnknownSize))
    RNNKIT_RETURN_IF_ERROR(
        check_hull(name, region_of(view, batch, width, model.layer_directions())));
  if (view.size == kUnknownSize) return {};
  return check_fits(name, view, region_of(view, batch, width, model.layer_directions()));
}

template <class Item>
Status check_list(const char* name, Span<Item> list, Index expected, bool may_be_empty = true) {
  if (list.count == 0 && may_be_empty) return {};
  return check_array(name, list.count > 0 ? static_cast<const void*>(list.data) : &list, list.count,
                     expected, "the cell has");
}

/// The lists that only a custom cell takes.
template <class T>
RNNKIT_NOINLINE Status check_lists(const Plan<T>& plan, const Arguments<T>& args) {
  const CellSpec& cell = plan.model.cell();
  const bool backward = is_backward(plan.pass);
  const Index more = std::max<Index>(cell.states.size() - 2, 0);
  const Index sides = cell.side_inputs.size();
  RNNKIT_RETURN_IF_ERROR(check_list(first_state_name(backward, 2), args.more_first_states, more));
  RNNKIT_RETURN_IF_ERROR(check_list(last_state_name(backward, 2), args.more_outputs, more));
  RNNKIT_RETURN_IF_ERROR(check_list(last_state_name(backward, 2), args.more_state_grads, more));
  RNNKIT_RETURN_IF_ERROR(check_list("batch.side_inputs", plan.batch.side_inputs, sides, false));
  RNNKIT_RETURN_IF_ERROR(check_list("input_grads.side_inputs", args.side_grads, sides));

  for (Index number = 0; number < sides; ++number) {
    const char* const name = cell.side_inputs[number].name;
    const SideInput& input = plan.batch.side_inputs.data[number];
    const Index once = side_values(cell.side_inputs[number], plan.batch);
    const Index all = once * plan.model.layer_directions();
    const auto count = static_cast<Index>(input.count);
    if (count != 0 && count != once && count != all) {
      return fail(kInvalid,
                  "the side input %s has a count of %zu, but needs %" PRId64 ", or %" PRId64
                  " for all layers and directions",
                  name, input.count, once, all);
    }
    if (count != 0 && (!input.data || input.is_double != std::is_same_v<T, double>))
      return fail(kInvalid, "the side input %s is %s", name,
                  input.data ? "of another scalar" : "null");

    const auto [grad, req] = args.side_grad(number);
    if (req == GradReq::kNull) continue;
    char grad_name[64];
    std::snprintf(grad_name, sizeof grad_name, "the gradient of %s", name);
    RNNKIT_RETURN_IF_ERROR(check_request(grad_name, req, grad.data || all == 0));
    RNNKIT_RETURN_IF_ERROR(check_array(grad_name, grad.data, grad.count, all));
  }
  return {};
}

/// A destination with no elements may be null, and one that is not asked for may be anything.
template <class T>
Status check_tensors(const Plan<T>& plan, const Arguments<T>& args) {
  const Model& model = plan.model;
  const Batch& batch = plan.batch;
  if (!args.x.data && stored_rows(batch) > 0) return fail(kInvalid, "x is null");
  RNNKIT_RETURN_IF_ERROR(check_sequence("x", args.x, batch, model.input_width(0), 0));
  RNNKIT_RETURN_IF_ERROR(
      check_sequence("y", args.y, batch, model.h_width(), output_parts(model.config)));
  RNNKIT_RETURN_IF_ERROR(
      check_sequence("dy", args.dy, batch, model.h_width(), output_parts(model.config)));
  if (wants(args.dx)) {
    RNNKIT_RETURN_IF_ERROR(
        check_request("dx", args.dx.req, args.dx.data.data || stored_rows(batch) == 0));
    RNNKIT_RETURN_IF_ERROR(check_sequence("dx", args.dx.data, batch, model.input_width(0), 0));
  }
  const bool backward = is_backward(plan.pass);
  const std::size_t listed = batch.side_inputs.count | args.side_grads.count |
                             args.more_first_states.count | args.more_outputs.count |
                             args.more_state_grads.count;
  if (args.first_states && (listed != 0 || model.is_custom()))
    RNNKIT_RETURN_IF_ERROR(check_lists(plan, args));
  for (Index state = 0; args.first_states && state < model.cell().states.size(); ++state) {
    const Index width = model.cell().states[state];
    RNNKIT_RETURN_IF_ERROR(check_state(first_state_name(backward, state), args.first_state(state),
                                       model, batch, width));
    const Grad<State<T>> last = args.last_state(state);
    const char* const name = last_state_name(backward, state);
    if (backward)
      RNNKIT_RETURN_IF_ERROR(
          check_request(name, last.req, last.data.data || batch.batch_size == 0));
    if (wants(last)) RNNKIT_RETURN_IF_ERROR(check_state(name, last.data, model, batch, width));
  }
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
