// The rules of packing weights in a narrow precision.
#pragma once

#include <type_traits>

#include "rnnkit/detail/checks/batch.hpp"
#include "rnnkit/detail/memory/narrowing.hpp"
#include "rnnkit/detail/model/tensor_blocks.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
Status check_prepack(const Config& config, Precision precision) {
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(config, {0, 0}));
  RNNKIT_RETURN_IF_ERROR(check_enum("precision", precision, Precision::kInt8));
  if (precision == Precision::kFull || std::is_same_v<T, float>) return {};
  return fail(Code::kUnsupported, {"precision ", name(precision), " is for float, not double"});
}

/// Whether the model's precision can hold every weight that a lane uses.
inline Status check_range(const Model& model, const Params<float>& params, Index layer,
                          Index direction) {
  if (model.precision != Precision::kFloat16 && model.precision != Precision::kBFloat16) return {};
  const LayerParams<const float> tensors = tensors_of(model, params, layer, direction);
  for (const Param param : {Param::kInputWeight, Param::kRecurrentWeight, Param::kProjection}) {
    const Block block = tensor_block(model, layer, direction, param);
    const float* const weights = tensor(tensors, param);
    const Range unused = unused_rows(model, param);
    for (Index index = 0; index < block.rows * block.cols; ++index) {
      if (!overflows(model.precision, weights[index])) continue;
      const Index row = index / block.cols;
      if (unused.begin <= row && row < unused.end) continue;
      return invalid({name_of(param), "[", row, ", ", index % block.cols, "] of layer ", layer,
                      ", direction ", direction, " is ", double{weights[index]}, ", too large for ",
                      name(model.precision)});
    }
  }
  return {};
}

template <class T>
Status check_ranges([[maybe_unused]] const Model& model, [[maybe_unused]] const Params<T>& params) {
  if constexpr (std::is_same_v<T, float>) {
    for (Index lane = 0; lane < model.lanes(); ++lane) {
      RNNKIT_RETURN_IF_ERROR(
          check_range(model, params, lane / model.directions, lane % model.directions));
    }
  }
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
