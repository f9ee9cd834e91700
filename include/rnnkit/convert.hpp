// Moving parameters between our layout and another library's.
//
//   std::vector<Span<const float>> tensors;
//   for (std::size_t i = 0; i < format_tensor_count(config, Format::kPyTorch); ++i)
//     tensors.push_back(state_dict.at(format_tensor(config, Format::kPyTorch, i).name));
//   Status status = import_params<float>(config, Format::kPyTorch, tensors, weights);
//
// The result computes the same function, or the call is refused with kUnsupported. Values are
// copied bit for bit, except for biases where the two sides have different numbers of them: a bias
// that the source lacks is zero, and two that become one are added, with one rounding. Source and
// destination must not overlap.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <cstddef>

#include "rnnkit/detail/io/conversion.hpp"
#include "rnnkit/flat_layout.hpp"
#include "rnnkit/types/formats.hpp"
#include "rnnkit/types/params.hpp"
#include "rnnkit/types/span.hpp"
#include "rnnkit/types/status.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

/// Whether the format's library has this model; if not, the message names the option it lacks.
/// The functions below refuse the same models, except that they take a projection of any size.
inline Status check_format(const Config& config, Format format) noexcept {
  const Status status = detail::check_features(config, format);
  return status.ok() ? detail::check_projection_width(config, format) : status;
}

/// How many tensors the format has for this model; 0 only if check_format() fails.
inline std::size_t format_tensor_count(const Config& config, Format format) noexcept {
  if (!detail::check_features(config, format).ok()) return 0;
  return static_cast<std::size_t>(detail::FormatLayout(config, format).tensor_count());
}

/// A tensor's name and shape; empty unless `index` is below format_tensor_count().
inline TensorInfo format_tensor(const Config& config, Format format, std::size_t index) noexcept {
  if (index >= format_tensor_count(config, format)) return {};
  return detail::FormatLayout(config, format).info(static_cast<Index>(index));
}

/// Fills the flat array from `tensors`, which are in the order of format_tensor(). A bias that the
/// config lacks, and that cannot be added to another, must be zero.
template <class Scalar>
Status import_params(const Config& config, Format format, Span<const Span<const Scalar>> tensors,
                     Span<Scalar> flat) noexcept {
  const Status status = detail::check_features(config, format);
  return status.ok() ? detail::import_tensors<Scalar>(config, format, tensors, flat) : status;
}

/// Fills `tensors`, which are in the order of format_tensor().
template <class Scalar>
Status export_params(const Config& config, Format format, Params<Scalar> params,
                     Span<const Span<Scalar>> tensors) noexcept {
  const Status status = detail::check_features(config, format);
  return status.ok() ? detail::export_tensors<Scalar>(config, format, params, tensors) : status;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
