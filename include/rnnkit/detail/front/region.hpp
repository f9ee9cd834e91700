// The bytes of a strided view, and an exact test of whether two views share any.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "rnnkit/detail/util/range.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Index address_of(const void* pointer) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(pointer));
}

/// Whether two ranges meet, neither of which is empty.
inline bool overlap(Range a, Range b) { return a.begin < b.end && b.begin < a.end; }

/// Rows of `width` bytes, repeated along three axes.
struct Region {
  /// kLayer is the layer direction of a state, and the direction of y and dy.
  enum AxisId { kStep, kSequence, kLayer };
  struct Axis {
    Index stride;
    Index count;

    Index span() const { return stride * (count - 1); }
  };

  Index first;
  Index width;
  Axis axes[3];
  Range bounds;  ///< From the lowest byte to the highest. Empty if there are no rows.
  const std::int32_t* lengths;  ///< If given, the steps beyond them are left out.

  template <class T>
  static RNNKIT_INLINE Region of(const T* values, Index count) {
    const Index address = address_of(values), bytes = count * Index{sizeof(T)};
    return {address, bytes, {{0, 1}, {0, 1}, {0, 1}}, {address, address + bytes}, nullptr};
  }

  Region& find_bounds() {
    const Index a = axes[0].span(), b = axes[1].span(), c = axes[2].span();
    const Index below = (a < 0 ? a : 0) + (b < 0 ? b : 0) + (c < 0 ? c : 0);
    bounds = {first + below, first + width + (a + b + c - below)};
    if (axes[0].count == 0 || axes[1].count == 0 || axes[2].count == 0) bounds = {};
    return *this;
  }

  /// Some indices of one axis, padding included.
  Region part(AxisId axis, Range indices) const {
    Region some = {
        first + indices.begin * axes[axis].stride, width, {axes[0], axes[1], axes[2]}, {}, nullptr};
    some.axes[axis].count = indices.size();
    return some.find_bounds();
  }
};

/// Whether a multiple of each stride, below its count, can add up to a value in [low, high]. The
/// strides ascend from above 0. When they nest, as those of tensors do, few multiples can.
inline bool has_sum(const Region::Axis* axes, Index size, Index low, Index high) {
  if (high < 0 || low <= 0) return high >= 0;
  if (size == 0) return false;
  const Region::Axis& last = axes[size - 1];
  Index rest = 0;
  Index divisor = last.stride;
  for (Index index = 0; index < size - 1; ++index) {
    rest += axes[index].span();
    divisor = std::gcd(divisor, axes[index].stride);
  }
  if (high - high % divisor < low) return false;
  const Index end = std::min(last.count, high / last.stride + 1);
  for (Index k = ceil_div(std::max<Index>(low - rest, 0), last.stride); k < end; ++k) {
    if (has_sum(axes, size - 1, low - k * last.stride, high - k * last.stride)) return true;
  }
  return false;
}

/// A shared byte is some strides above a's lowest row and some below b's highest, so those strides
/// add up to the distance between the two, give or take the widths.
inline bool overlap_with_padding(const Region& a, const Region& b) {
  if (a.bounds.empty() || b.bounds.empty() || !overlap(a.bounds, b.bounds)) return false;
  Region::Axis axes[6];
  Index size = 0;
  for (const Region* region : {&a, &b}) {
    for (const Region::Axis& axis : region->axes) {
      const Index stride = std::abs(axis.stride);
      if (axis.span() == 0) continue;
      Index position = 0;
      while (position < size && axes[position].stride < stride) ++position;
      if (position == size || axes[position].stride > stride) {
        for (Index index = size++; index > position; --index) axes[index] = axes[index - 1];
        axes[position] = {stride, 1};
      }
      axes[position].count += axis.count - 1;
    }
  }
  const Index distance = b.bounds.end - 1 - a.bounds.begin;
  return has_sum(axes, size, distance - (a.width - 1) - (b.width - 1), distance);
}

inline bool overlap(const Region& a, const Region& b) {
  if (!overlap_with_padding(a, b)) return false;
  if (!a.lengths) return !b.lengths || overlap(b, a);
  for (Index n = 0; n < a.axes[Region::kSequence].count; ++n) {
    if (overlap(a.part(Region::kSequence, {n, n + 1}).part(Region::kStep, {0, a.lengths[n]}), b))
      return true;
  }
  return false;
}

/// Whether a row of a may overlap a row of b that has a higher index on an axis, which is as long
/// in both. It errs only towards true, and only for padding or unequal strides on that axis.
inline bool overlaps_higher(const Region& a, const Region& b, Region::AxisId axis) {
  const Index count = a.axes[axis].count;
  if (count <= 1) return false;
  // Seen from b's row of the same index, a moves by the difference of the strides.
  Region relative = a;
  relative.axes[axis] = {a.axes[axis].stride - b.axes[axis].stride, count - 1};
  return overlap_with_padding(relative.find_bounds(), b.part(axis, {1, count}));
}

/// Whether two regions of one shape have each row at the same address.
inline bool is_same_view(const Region& a, const Region& b) {
  return a.first == b.first && a.axes[0].span() == b.axes[0].span() &&
         a.axes[1].span() == b.axes[1].span() && a.axes[2].span() == b.axes[2].span();
}

/// Whether only rows with the same index on that axis overlap.
inline bool is_aligned(const Region& a, const Region& b, Region::AxisId axis) {
  return !overlaps_higher(a, b, axis) && !overlaps_higher(b, a, axis);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
