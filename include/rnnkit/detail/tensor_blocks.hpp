// The shape of each parameter tensor, and its place in the flat array.
#pragma once

#include "rnnkit/detail/model.hpp"
#include "rnnkit/params.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Where the matrices of a lane start; those of lane `model.lanes()` would start where they end.
inline Index matrices_offset(const Model& model, Index lane) {
  const Index first = lane < model.directions ? lane : model.directions;
  const Index inputs = first * model.input_size(0) + (lane - first) * model.input_size(1);
  return model.gate_width * (inputs + lane * model.output_size);
}

inline Index biases_offset(const Model& model, Index lane) {
  return matrices_offset(model, model.lanes()) + lane * 2 * model.gate_width;
}

inline Index flat_count(const Model& model) { return biases_offset(model, model.lanes()); }

inline Block tensor_block(const Model& model, Index layer, Index direction, Param param) {
  const Index lane = model.lane(layer, direction);
  const Index rows = model.gate_width;
  const Index inputs = model.input_size(layer);
  switch (param) {
    case Param::kInputWeight: return {matrices_offset(model, lane), rows, inputs};
    case Param::kRecurrentWeight:
      return {matrices_offset(model, lane) + rows * inputs, rows, model.output_size};
    case Param::kInputBias: return {biases_offset(model, lane), rows, 1};
    case Param::kRecurrentBias: return {biases_offset(model, lane) + rows, rows, 1};
  }
  return {};
}

template <class T>
LayerParams<T> flat_tensors(const Model& model, T* flat, Index layer, Index direction) {
  const auto find = [&](Param param) {
    const Block block = tensor_block(model, layer, direction, param);
    return block.rows > 0 ? flat + block.offset : nullptr;
  };
  return {find(Param::kInputWeight), find(Param::kRecurrentWeight), find(Param::kInputBias),
          find(Param::kRecurrentBias)};
}

inline bool has_lane(const Model& model, Index layer, Index direction) {
  return 0 <= layer && layer < model.layers && 0 <= direction && direction < model.directions;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
