// The rules that both layers have: of the batch, of each argument, and of overlaps.
#pragma once

#include <cstdint>
#include <type_traits>

#include "rnnkit/detail/front/check_tensors.hpp"
#include "rnnkit/detail/util/errors.hpp"
#include "rnnkit/detail/util/optimisation.hpp"
#include "rnnkit/types/span.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace layers {

inline Status check_layer_shape(const Batch& batch, Index features) {
  RNNKIT_RETURN_IF_ERROR(check_size("features", features, 1, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_extent(batch));
  if (batch.seq_length * batch.batch_size > INT64_MAX / 64 / features) {
    return fail(Code::kOverflow,
                "seq_length %" PRId64 ", batch_size %" PRId64 " and features %" PRId64
                " overflow the address space",
                batch.seq_length, batch.batch_size, features);
  }
  return check_lengths(batch);
}

template <class T>
bool is_given(Span<T> values) {
  return values.data || values.count > 0;
}

/// Checks each argument as it is added, alone and against those before it. One is written unless
/// its scalar is const.
class LayerArguments {
 public:
  /// For a valid shape. With `in_place`, two tensors may be the same view.
  LayerArguments(const Batch& batch, Index features, bool in_place)
      : features_(features), in_place_(in_place) {
    if (batch.lengths) entries_[count_++] = {"lengths", region_of(batch.lengths, batch.batch_size)};
    if (batch.mask)
      entries_[count_++] = {"mask", region_of(batch.mask, batch.seq_length * batch.batch_size)};
  }

  template <class T>
  RNNKIT_NOINLINE Status add(const char* name, const Sequence<T>& view, const Batch& shape) {
    static_assert(std::is_same_v<const T, const float> || std::is_same_v<const T, const double>,
                  "the scalar must be float or double");
    warn_if_unoptimised<T>();
    if (!view.data && stored_rows(shape) > 0) return fail(kInvalid, "%s is null", name);
    if (view.strided && view.direction_stride != 0)
      return fail(kInvalid, "%s has a direction_stride, which only recurrent calls take", name);
    RNNKIT_RETURN_IF_ERROR(check_sequence(name, view, shape, features_, 0));
    return record({name, region_of(view, shape, features_, 1), !std::is_const_v<T>, true});
  }

  template <class T>
  Status add(const char* name, const Grad<Sequence<T>>& grad, const Batch& shape) {
    RNNKIT_RETURN_IF_ERROR(
        check_request(name, grad.req, grad.data.data || stored_rows(shape) == 0));
    return wants(grad) ? add(name, grad.data, shape) : Status{};
  }

  template <class T>
  Status add(const char* name, Span<T> values, Index count, const char* rule) {
    RNNKIT_RETURN_IF_ERROR(check_array(name, values.data, values.count, count, rule));
    return record({name, region_of(values.data, count), !std::is_const_v<T>});
  }

  /// A value for each feature.
  template <class T>
  Status add(const char* name, Span<T> values) {
    return add(name, values, features_, "features is");
  }

  template <class T>
  Status add(const char* name, const Grad<Span<T>>& grad) {
    RNNKIT_RETURN_IF_ERROR(check_request(name, grad.req, grad.data.data != nullptr));
    return wants(grad) ? add(name, grad.data) : Status{};
  }

 private:
  struct Entry {
    const char* name = nullptr;
    Region region;
    bool is_written = false;
    bool is_tensor = false;
  };

  /// For tensors of one shape.
  static bool is_same_view(const Region& a, const Region& b) {
    return a.first == b.first && a.axes[Region::kStep].reach() == b.axes[Region::kStep].reach() &&
           a.axes[Region::kSequence].reach() == b.axes[Region::kSequence].reach();
  }

  Status record(const Entry& entry) {
    for (Index index = 0; index < count_; ++index) {
      const Entry& other = entries_[index];
      if (!entry.is_written && !other.is_written) continue;
      if (in_place_ && entry.is_tensor && other.is_tensor &&
          is_same_view(entry.region, other.region)) {
        continue;
      }
      if (overlap(entry.region, other.region))
        return fail(kInvalid, "%s overlaps %s", entry.name, other.name);
    }
    entries_[count_++] = entry;
    return {};
  }

  static constexpr Index kMaxEntries = 11;  ///< Batch norm's backward has the most.

  Index features_;
  bool in_place_;
  Entry entries_[kMaxEntries];
  Index count_ = 0;
};

}  // namespace layers
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
