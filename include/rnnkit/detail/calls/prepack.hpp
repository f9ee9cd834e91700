// prepack, which api.hpp declares.
#pragma once

#include "rnnkit/api.hpp"
#include "rnnkit/detail/base/float_mode.hpp"
#include "rnnkit/detail/calls/lent_buffers.hpp"
#include "rnnkit/detail/checks/params.hpp"
#include "rnnkit/detail/checks/precision.hpp"
#include "rnnkit/detail/memory/packed_weights.hpp"
#include "rnnkit/detail/simd/dispatch.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

template <class T>
Status prepack(const Config& config, Params<T> params, Prepacked prepacked,
               Precision precision) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_prepack<T>(config, precision));
  const detail::Model model(config, precision);
  RNNKIT_RETURN_IF_ERROR(detail::check_params(model, params));
  const detail::Stamped<T, detail::PrepackedLayout, Prepacked> packed(prepacked, model);
  RNNKIT_RETURN_IF_ERROR(packed.check());
  RNNKIT_RETURN_IF_ERROR(detail::check_ranges(model, params));

  const detail::KernelFloatMode mode;
  for (Index layer = 0; layer < model.layers; ++layer) {
    for (Index direction = 0; direction < model.directions; ++direction) {
      packed.layout()
          .lane(layer, direction)
          .pack(detail::kernels_for<T>(Isa::kBest),
                detail::tensors_of(model, params, layer, direction), {0, 1});
    }
  }
  packed.stamp();
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
