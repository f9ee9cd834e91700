// The rules of a scan's batch and tensors.
#pragma once

#include <cstdint>
#include <type_traits>

#include "rnnkit/detail/front/buffers.hpp"
#include "rnnkit/detail/front/check_views.hpp"
#include "rnnkit/detail/scan/rows.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Checks all that sizes depend on, for a valid layer.
template <class T>
Status check_scan_shape(const ScanSpec& spec, typename ScanLayout<T>::ScratchOf scratch_of,
                        const Batch& batch, Pass pass) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "the scalar must be float or double");
  if (pass != Pass::kInference && pass != Pass::kForwardTraining && pass != Pass::kBackward)
    return fail(kInvalid, "pass is not kInference, kForwardTraining or kBackward");
  RNNKIT_RETURN_IF_ERROR(check_extent(batch));
  // A generous bound on any tensor or buffer, so that the exact sizes fit an Index.
  bool fits = real(batch.seq_length + kLineBytes) * real(batch.batch_size + 1) * real(spec.heads) *
                  real(spec.rows + kLineBytes) * real(spec.columns + kLineBytes) * kLineBytes <
              real(INT64_MAX);
  if (fits && kHasSmallAddresses) {
    const ScanLayout<T> layout(spec, scratch_of, batch, pass);
    fits = std::max(buffer_bytes(layout, kWorkspace), buffer_bytes(layout, kReserve)) <=
           kMaxObjectBytes;
  }
  if (!fits) {
    return fail(Code::kOverflow,
                "seq_length %" PRId64 ", batch_size %" PRId64
                " and this %s overflow the address space",
                batch.seq_length, batch.batch_size, spec.name);
  }
  return check_lengths_and_bound(batch);
}

/// Takes a scan's arguments one by one, and gives the drivers' views of them.
template <class T>
class ScanCheck : public ViewCheck {
 public:
  explicit ScanCheck(const ScanPlan<T>& plan) : ViewCheck(plan.batch), plan_(plan) {}

  /// A tensor is written unless its scalar is const. Two that have the same group may be the same
  /// view.
  template <class U>
  RNNKIT_NOINLINE ScanView<U> add(const char* name, const ScanAxes& axes, const Strided<U>& tensor,
                                  Index group = Argument::kNoGroup) {
    ScanView<U> view = {nullptr, axes};
    if (!tensor.data && tensor.size == kUnknownSize) return view;
    if (tensor.rank != 0 && tensor.rank != axes.rank()) {
      require(fail(kInvalid, "%s has %d strides, but %d axes", name, tensor.rank, axes.rank()));
      return view;
    }
    ViewAxis all[4];
    find_axes(axes, tensor.rank != 0 ? tensor.strides : nullptr, all);
    const Argument argument = {name, std::is_const_v<U> ? Access::kRead : Access::kWrite, group};
    if (!add_region(argument, tensor, all)) return view;
    view.data = tensor.data;
    for (int index = 0; index < axes.rank(); ++index) {
      const Index stride = all[index].count > 1 ? all[index].stride : 0;
      switch (axes[index]) {
        case 'N': view.batch_stride = stride; break;
        case 'H':
        case 'G': view.head_stride = stride; break;
        case 'D': view.head_stride = stride * plan_.spec.columns; [[fallthrough]];
        case 'V': view.column_stride = stride; break;
        case 'T': view.row_stride = stride; break;
        default: (axes.has('T') ? view.column_stride : view.row_stride) = stride;
      }
    }
    return view;
  }

  ScanView<const T> add_input(const ScanTensor& input, const Strided<const T>& tensor,
                              Index group) {
    if (input.need == Need::kNever && tensor.data)
      require(
          fail(kInvalid, "%s is given, but the layer's options have no use for it", input.name));
    if (input.need == Need::kRequired && !tensor.data && !is_empty(input.axes))
      require(fail(kInvalid, "%s is null", input.name));
    return add(input.name, input.axes, tensor, group);
  }

  ScanView<T> add_grad(const ScanTensor& input, bool is_given, const Grad<Strided<T>>& grad,
                       Index group = Argument::kNoGroup) {
    if (!is_wanted(input.grad_name, grad.req, grad.data.data || is_empty(input.axes)))
      return {nullptr, input.axes};
    if (input.need == Need::kNever ||
        (input.need == Need::kOrOff && !is_given && !is_empty(input.axes)))
      require(fail(kInvalid, "%s is asked for, but there is no %s", input.grad_name, input.name));
    ScanView<T> view = add(input.grad_name, input.axes, grad.data, group);
    view.adds = grad.req == GradReq::kAddTo;
    return view;
  }

  /// `group` if two tensors with these axes are the same view, and otherwise none.
  Index group_if_same(const ScanAxes& axes, const Strided<const T>& a, const Strided<T>& b,
                      Index group) const {
    if (a.data != b.data) return Argument::kNoGroup;
    ViewAxis of_a[4], of_b[4];
    find_axes(axes, a.rank != 0 ? a.strides : nullptr, of_a);
    find_axes(axes, b.rank != 0 ? b.strides : nullptr, of_b);
    for (int index = 0; index < axes.rank(); ++index) {
      if (of_a[index].count > 1 && of_a[index].stride != of_b[index].stride)
        return Argument::kNoGroup;
    }
    return group;
  }

 private:
  bool is_empty(const ScanAxes& axes) const {
    return (axes.has('T') && stored_rows(plan_.batch) == 0) ||
           (axes.has('N') && plan_.batch.batch_size == 0) || plan_.spec.values_in(axes) == 0;
  }

  /// With no strides, the tensor is dense. Packed rows count as the steps of one sequence.
  void find_axes(const ScanAxes& axes, const Index* strides, ViewAxis (&all)[4]) const {
    static constexpr const char* kNames[] = {"first stride", "second stride", "third stride",
                                             "fourth stride"};
    const Batch& batch = plan_.batch;
    Index dense = 1;
    for (int index = 3; index >= 0; --index) {
      const char letter = index < axes.rank() ? axes[index] : '\0';
      const Index count = letter == '\0'  ? 1
                          : letter == 'T' ? batch.seq_length
                          : letter == 'N' ? batch.batch_size
                                          : plan_.spec.extent(letter);
      all[index] = {kNames[index], strides && letter != '\0' ? strides[index] : dense, count};
      dense *= count;
    }
    if (!axes.has('T')) return;
    if (batch.layout == Layout::kPacked) {
      all[0] = {kNames[1], all[1].stride, stored_rows(batch)};
      all[1].count = 1;
    } else if (batch.layout == Layout::kBatchMajor && !strides) {
      all[0].stride = all[1].stride;
      all[1].stride *= batch.seq_length;
    }
  }

  /// A Region has three axes and a contiguous run, which is the longest axis that can be one.
  /// Returns whether the tensor is valid and has any values.
  template <class U>
  bool add_region(const Argument& argument, const Strided<U>& tensor, const ViewAxis (&all)[4]) {
    int run = -1;
    Index width = 0;
    for (int index = 0; index < 4; ++index) {
      const ViewAxis& axis = all[index];
      if (axis.count == 0) return false;
      const bool is_single = axis.count == 1 || (axis.stride == 0 && std::is_const_v<U>);
      const Index values = is_single ? 1 : axis.stride == 1 ? axis.count : 0;
      if (values > width) width = values, run = index;
    }
    if (run < 0) return require(fail(Code::kUnsupported, "%s has no stride of 1", argument.name));
    ViewAxis rest[3];
    for (int index = 0; index < 3; ++index) rest[index] = all[index < run ? index : index + 1];
    const struct {
      U* data;
      bool strided;
      std::size_t size;
    } view = {tensor.data, tensor.rank != 0, tensor.size};
    add_view(argument, view, width, rest);
    return ok();
  }

  const ScanPlan<T>& plan_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
