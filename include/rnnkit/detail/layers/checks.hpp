// The rules that both layers have: of the batch, of each argument, and of overlaps.
#pragma once

#include <cstdint>
#include <type_traits>

#include "rnnkit/detail/front/check_call.hpp"
#include "rnnkit/detail/front/check_views.hpp"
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

/// A layer's arguments. One is written unless its scalar is const.
class LayerArguments : public ViewCheck {
 public:
  /// For a valid shape. With `in_place`, two tensors may be the same view.
  LayerArguments(const Batch& batch, Index features, bool in_place)
      : ViewCheck(batch), features_(features), group_(in_place ? 0 : Argument::kNoGroup) {}

  template <class T>
  RNNKIT_NOINLINE void add(const char* name, const Sequence<T>& view, const Batch& shape) {
    static_assert(std::is_same_v<const T, const float> || std::is_same_v<const T, const double>,
                  "the scalar must be float or double");
    warn_if_unoptimised<T>();
    if (!view.data && stored_rows(shape) > 0) require(fail(kInvalid, "%s is null", name));
    add_sequence({name, std::is_const_v<T> ? Access::kRead : Access::kWrite, group_}, view, shape,
                 features_);
  }

  template <class T>
  void add(const char* name, const Grad<Sequence<T>>& grad, const Batch& shape) {
    if (is_wanted(name, grad.req, grad.data.data || stored_rows(shape) == 0))
      add(name, grad.data, shape);
  }

  /// Adds an array with a value for each feature.
  template <class T>
  void add(const char* name, Span<T> values) {
    if (require(check_array(name, values.data, values.count, features_, "features is")))
      add_array(name, values.data, features_);
  }

  template <class T>
  void add(const char* name, const Grad<Span<T>>& grad) {
    if (is_wanted(name, grad.req, grad.data.data != nullptr)) add(name, grad.data);
  }

 private:
  Index features_;
  Index group_;
};

}  // namespace layers
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
