// Reading the mask that training applies between two layers.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include "rnnkit/detail/exec/dropout.hpp"
#include "rnnkit/detail/front/check_call.hpp"
#include "rnnkit/detail/front/check_params.hpp"
#include "rnnkit/types/batch.hpp"
#include "rnnkit/types/span.hpp"
#include "rnnkit/types/status.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

/// Fills `factors`, which is dense and shaped like y, with what the output of `layer` is multiplied
/// by: 0 or 1 / (1 - rate). Rows of padding get the factors that they would have. The last layer
/// has no mask.
template <class Scalar>
Status dropout_mask(const Config& config, const Batch& batch, Index layer,
                    Span<Scalar> factors) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_config(config));
  RNNKIT_RETURN_IF_ERROR(detail::check_batch(config, batch));
  RNNKIT_RETURN_IF_ERROR(detail::check_seed(batch.dropout, Pass::kForwardTraining));
  RNNKIT_RETURN_IF_ERROR(detail::check_index("layer", layer, config.num_layers - 1));
  const Index width = detail::Model(config).layer_width();
  const Index rows = detail::stored_rows(batch);
  RNNKIT_RETURN_IF_ERROR(detail::check_array("factors", factors.data, factors.count, rows * width));

  const detail::DropoutMask<Scalar> mask(batch.dropout, layer);
  const bool is_ragged = detail::is_ragged(batch);
  for (Index time = 0, done = 0; done < rows; ++time) {
    for (Index n = 0; n < batch.batch_size && (!is_ragged || time < batch.lengths[n]);
         ++n, ++done) {
      Scalar* const row =
          factors.data + (is_ragged ? done : detail::padded_row(batch, time, n)) * width;
      for (Index unit = 0; unit < width; ++unit) row[unit] = 1;
      mask.apply(n, time, {0, width}, row);
    }
  }
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
