// Checking the caller's views of memory, each by itself and against the others.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "rnnkit/detail/exec/rows.hpp"
#include "rnnkit/detail/front/check_params.hpp"
#include "rnnkit/detail/front/region.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// What a call does with an argument's bytes. Only kWrite touches padding.
enum class Access { kUnused, kRead, kWrite, kAdd };

inline Access access_for(GradReq req) {
  return req == GradReq::kAddTo ? Access::kAdd : Access::kWrite;
}

struct Argument {
  const char* name;
  Access access;
  /// A written argument may lie over one that is read if both have the same group. In
  /// kSameRows each row may overlap only the same row, and in any other they must be the same view.
  Index group;

  static constexpr Index kNoGroup = -1, kSameRows = -2;
};

/// One dimension of a view, in values.
struct ViewAxis {
  const char* name;
  Index stride;
  Index count;
};

/// No stride may overflow. Nor may the rows of a view that is written overlap: taken from the
/// smallest stride to the largest, each axis must step over all that the ones before it cover.
RNNKIT_NOINLINE inline Status check_strides(Argument argument, Index width, ViewAxis a, ViewAxis b,
                                            ViewAxis c) {
  ViewAxis axes[] = {a, b, c};
  constexpr Index kMaxSpan = INT64_MAX / 64;  // Three such spans, in bytes, still fit an Index.
  for (const ViewAxis& axis : axes) {
    if (axis.count == 0) return {};
    if (axis.stride > kMaxSpan / axis.count || axis.stride < -kMaxSpan / axis.count) {
      return fail(Code::kOverflow, "%s has a %s of %" PRId64 ", which overflows the address space",
                  argument.name, axis.name, axis.stride);
    }
  }
  if (argument.access < Access::kWrite) return {};
  for (const int first : {0, 1, 0}) {
    if (std::abs(axes[first].stride) > std::abs(axes[first + 1].stride))
      std::swap(axes[first], axes[first + 1]);
  }
  Index covered = width;
  for (const ViewAxis& axis : axes) {
    if (axis.count > 1 && std::abs(axis.stride) < covered) {
      return fail(kInvalid,
                  "%s has a %s of %" PRId64 ", below the %" PRId64
                  " that keeps its rows from overlapping",
                  argument.name, axis.name, axis.stride, covered);
    }
    covered += std::abs(axis.stride) * (axis.count - 1);
  }
  return {};
}

/// Takes a call's arguments one by one, and keeps the first failure. It refuses to write bytes that
/// another argument uses, unless their group allows that.
class ViewCheck {
 public:
  /// Starts with what a valid batch points to.
  explicit ViewCheck(const Batch& batch) {
    if (batch.lengths) add_array("lengths", batch.lengths, batch.batch_size);
    if (batch.resets) add_flags("resets", batch.resets, batch);
    if (batch.mask) add_flags("mask", batch.mask, batch);
  }

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }

  /// Keeps a failure if it is the first, and returns whether there has been none.
  RNNKIT_INLINE bool require(const Status& status) {
    if (!status.ok()) refuse(status);
    return ok();
  }

  /// Checks a request, and returns whether its gradient is to be written.
  bool is_wanted(const char* name, GradReq req, bool has_destination) {
    return require(check_request(name, req, has_destination)) && req != GradReq::kNull;
  }

  /// Adds a dense array, which is written unless T is const.
  template <class T>
  RNNKIT_INLINE void add_array(const char* name, T* values, Index count) {
    if (count == 0) return;
    entries_.next() = {
        {name, std::is_const_v<T> ? Access::kRead : Access::kWrite, Argument::kNoGroup},
        Region::of(values, count)};
    record();
  }

  /// A row has `parts` runs of `width` features. With 0 it has one, and takes no direction_stride.
  template <class T>
  RNNKIT_INLINE void add_sequence(const Argument& argument, const Sequence<T>& view,
                                  const Batch& batch, Index width, Index parts = 0) {
    if (!view.data && view.size == kUnknownSize) return;
    const bool has_own_parts = view.strided && view.direction_stride != 0;
    if (has_own_parts && parts == 0)
      require(fail(kInvalid, "%s has a direction_stride, which is only for a cell's y and dy",
                   argument.name));
    const ViewAxis directions = {"direction_stride", has_own_parts ? view.direction_stride : width,
                                 std::max<Index>(parts, 1)};
    const SequenceView<T> rows = view_of(view, batch, width * directions.count, false);
    // Packed rows count as the steps of one sequence.
    const ViewAxis steps = rows.is_packed
                               ? ViewAxis{"batch_stride", rows.batch_stride, stored_rows(batch)}
                               : ViewAxis{"step_stride", rows.step_stride, batch.seq_length};
    const ViewAxis sequences = {"batch_stride", rows.batch_stride,
                                rows.is_packed ? 1 : batch.batch_size};
    add_view(argument, view, width, {steps, sequences, directions},
             rows.is_packed || argument.access == Access::kWrite ? nullptr : batch.lengths);
  }

  /// For a Sequence or a State, with its axes in the order of Region's. `lengths` may be null.
  template <class View>
  RNNKIT_INLINE void add_view(const Argument& argument, const View& view, Index width,
                              const ViewAxis (&axes)[3], const std::int32_t* lengths = nullptr) {
    if (view.strided && !require(check_strides(argument, width, axes[0], axes[1], axes[2]))) return;
    const Index values = width * axes[0].count * axes[1].count * axes[2].count;
    if (values == 0) return;
    constexpr Index kBytes = sizeof *view.data;
    const auto bytes = [](const ViewAxis& axis) {
      return Region::Axis{axis.stride * kBytes, axis.count};
    };
    const Index first = address_of(view.data);
    Region& region = entries_.next().region;
    entries_.next().argument = argument;
    region = {first,
              width * kBytes,
              {bytes(axes[0]), bytes(axes[1]), bytes(axes[2])},
              {first, first + values * kBytes},
              lengths};
    if (view.strided) region.find_bounds();
    if (kHasSmallAddresses || view.size != kUnknownSize)
      require(check_size_of(argument.name, region, kBytes, view.size));
    if (argument.access != Access::kUnused) record();
  }

  /// The first argument that forbids this use of a region, or null. It records nothing.
  RNNKIT_INLINE const Argument* find_conflict(const Argument& argument,
                                              const Region& region) const {
    for (const Entry& other : entries_) {
      if (overlap(region.bounds, other.region.bounds) && conflict(argument, region, other))
        return &other.argument;
    }
    return nullptr;
  }

  /// Refuses two arguments, with a message that names a written one first.
  RNNKIT_COLD void refuse_overlap(const Argument& argument, const char* other) {
    const bool is_written = argument.access >= Access::kWrite;
    require(fail(kInvalid, "%s overlaps %s", is_written ? argument.name : other,
                 is_written ? other : argument.name));
  }

 private:
  struct Entry {
    Argument argument;
    Region region;
  };

  RNNKIT_COLD void refuse(const Status& failure) {
    if (ok()) status_ = failure;
  }

  RNNKIT_NOINLINE void add_flags(const char* name, const std::uint8_t* flags, const Batch& batch) {
    add_sequence({name, Access::kRead, Argument::kNoGroup}, Sequence<const std::uint8_t>(flags),
                 batch, 1);
  }

  RNNKIT_NOINLINE static Status check_size_of(const char* name, const Region& region,
                                              Index value_bytes, std::size_t size) {
    if (region.bounds.size() > kMaxObjectBytes) {
      return fail(Code::kOverflow, "%s spans %" PRId64 " bytes, which overflow the address space",
                  name, region.bounds.size());
    }
    if (size == kUnknownSize) return {};
    if (region.bounds.begin < region.first)
      return fail(kInvalid, "%s has a negative stride, which leads out of its container", name);
    const auto needed = static_cast<std::size_t>(region.bounds.size() / value_bytes);
    if (needed <= size) return {};
    return fail(kInvalid, "%s has a size of %zu, but needs %zu", name, size, needed);
  }

  /// Adds the entry that has been filled in.
  RNNKIT_NOINLINE void record() {
    const auto& [argument, region] = entries_.next();
    const Argument* const other = find_conflict(argument, region);
    other ? refuse_overlap(argument, other->name) : entries_.grow();
  }

  RNNKIT_INLINE static bool conflict(const Argument& argument, const Region& region,
                                     const Entry& other) {
    const int writers =
        (argument.access >= Access::kWrite) + (other.argument.access >= Access::kWrite);
    if (writers == 0) return false;
    if (writers == 1 && argument.group != Argument::kNoGroup &&
        argument.group == other.argument.group) {
      if (is_same_view(region, other.region)) return false;
      if (argument.group == Argument::kSameRows &&
          is_aligned(region, other.region, Region::kStep) &&
          is_aligned(region, other.region, Region::kSequence))
        return false;
    }
    return overlap(region, other.region);
  }

  Status status_;
  /// Backward has the most: the batch's three arrays, three sequences, three buffers, the
  /// parameters and their gradient, and two for each state and side input.
  StaticVector<Entry, 11 + 2 * (kMaxStates + kMaxSideInputs)> entries_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
