// Parameters to start training from.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "rnnkit/detail/plan/check_params.hpp"
#include "rnnkit/detail/util/random.hpp"
#include "rnnkit/span.hpp"
#include "rnnkit/status.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

/// Fills the flat array from PyTorch's distribution: every tensor is uniform within 1 / sqrt(H),
/// but for a custom cell's vectors that have an initial value. A seed gives the same values on
/// every platform, in float and in double.
template <class Scalar>
Status init_params(const Config& config, Span<Scalar> flat, std::uint64_t seed) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_config(config));
  const detail::Model model(config);
  RNNKIT_RETURN_IF_ERROR(detail::check_flat("flat", model, flat.data, flat.count));
  // Every value is a multiple of 2^-24, so no flag or rounding mode can change it.
  const Index squared_bound = (Index{1} << 48) / config.hidden_size;
  const auto bound = static_cast<Index>(std::sqrt(static_cast<double>(squared_bound)));
  const auto choices = static_cast<std::uint64_t>(2 * bound + 1);
  for (std::size_t index = 0; index < flat.count; ++index) {
    const Index multiple = static_cast<Index>(detail::draw(seed, index) % choices) - bound;
    flat.data[index] = static_cast<Scalar>(multiple) * Scalar{0x1p-24};
  }
  for (Index index = 0; index < model.layer_directions(); ++index) {
    const auto& params = model.cell_of(index).params;
    for (Index number = 0; number < params.size(); ++number) {
      if (!params[number].initial) continue;
      const Block block = model.flat_block(index, number);
      for (Index row = 0; row < block.rows; ++row)
        flat.data[block.offset + row] = static_cast<Scalar>(*params[number].initial);
    }
  }
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
