// The shape of each parameter tensor, and its place in the flat array.
#pragma once

#include "rnnkit/detail/base/range.hpp"
#include "rnnkit/detail/model/model.hpp"
#include "rnnkit/params.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Param kParams[] = {Param::kInputWeight, Param::kRecurrentWeight,
                                    Param::kInputBias,   Param::kRecurrentBias,
                                    Param::kProjection,  Param::kPeephole};

inline const char* name_of(Param param) {
  constexpr const char* kNames[] = {"w_ih", "w_hh", "b_ih", "b_hh", "w_hr", "peephole"};
  return kNames[static_cast<int>(param)];
}

/// The member of a LayerParams or LayerGrads that `param` names.
template <class Layer>
auto& tensor(Layer& layer, Param param) {
  switch (param) {
    case Param::kInputWeight: return layer.w_ih;
    case Param::kRecurrentWeight: return layer.w_hh;
    case Param::kInputBias: return layer.b_ih;
    case Param::kRecurrentBias: return layer.b_hh;
    case Param::kProjection: return layer.w_hr;
    default: return layer.peephole;
  }
}

/// Where the matrices of a lane start; those of lane `model.lanes()` would start where they end.
inline Index matrices_offset(const Model& model, Index lane) {
  const Index first = lane < model.directions ? lane : model.directions;
  const Index inputs = first * model.input_size(0) + (lane - first) * model.input_size(1);
  const Index projection = model.config.projection_size * model.hidden_size;
  return model.gate_width * (inputs + lane * model.output_size) + lane * projection;
}

inline Index bias_count(const Model& model) { return static_cast<Index>(model.config.bias); }

inline Index biases_offset(const Model& model, Index lane) {
  return matrices_offset(model, model.lanes()) + lane * bias_count(model) * model.gate_width;
}

inline Index peephole_offset(const Model& model, Index lane) {
  return biases_offset(model, model.lanes()) + lane * model.peephole_width;
}

inline Index flat_count(const Model& model) { return peephole_offset(model, model.lanes()); }

/// Empty if the model has no such tensor.
inline Block tensor_block(const Model& model, Index layer, Index direction, Param param) {
  const Index lane = model.lane(layer, direction);
  const Index rows = model.gate_width;
  const Index inputs = model.input_size(layer);
  const Index w_ih = matrices_offset(model, lane);
  const Index w_hh = w_ih + rows * inputs;
  const Index b_ih = biases_offset(model, lane);
  const auto only_if = [](bool present, Block block) { return present ? block : Block{}; };
  switch (param) {
    case Param::kInputWeight: return {w_ih, rows, inputs};
    case Param::kRecurrentWeight: return {w_hh, rows, model.output_size};
    case Param::kInputBias: return only_if(bias_count(model) >= 1, {b_ih, rows, 1});
    case Param::kRecurrentBias: return only_if(bias_count(model) == 2, {b_ih + rows, rows, 1});
    case Param::kProjection:
      return only_if(model.config.projection_size > 0,
                     {w_hh + rows * model.output_size, model.output_size, model.hidden_size});
    case Param::kPeephole:
      return only_if(model.config.peephole,
                     {peephole_offset(model, lane), model.peephole_width, 1});
  }
  return {};
}

/// Which of a tensor's blocks of H rows belongs to the gate; -1 if none does.
inline Index gate_position(const Model& model, Param param, Gate gate) {
  if (param == Param::kProjection) return -1;
  const bool is_peephole = param == Param::kPeephole;
  const Gate* const order = is_peephole ? kPeepholeGates : model.cell.gate_order;
  const Index count = is_peephole ? Index{std::size(kPeepholeGates)} : model.cell.gates;
  for (Index position = 0; position < count; ++position) {
    if (order[position] == gate) return position;
  }
  return -1;
}

/// The rows of a matrix that the model ignores: with coupled gates, those of f.
inline Range unused_rows(const Model& model, Param param) {
  const Index position =
      model.config.coupled_gates ? gate_position(model, param, Gate::kForget) : -1;
  if (position < 0) return {0, 0};
  return {position * model.hidden_size, (position + 1) * model.hidden_size};
}

inline bool has_lane(const Model& model, Index layer, Index direction) {
  return 0 <= layer && layer < model.layers && 0 <= direction && direction < model.directions;
}

/// One gate's rows of a tensor, or with Gate::kAll the whole of it.
struct BlockId {
  Index layer;
  Index direction;
  Param param;
  Gate gate;
};

/// Empty if the model has no such thing.
inline Block find_block(const Model& model, const BlockId& id) {
  if (!has_lane(model, id.layer, id.direction)) return {};
  const Block whole = tensor_block(model, id.layer, id.direction, id.param);
  if (id.gate == Gate::kAll || whole.rows == 0) return whole;
  const Index position = gate_position(model, id.param, id.gate);
  if (position < 0) return {};
  return {whole.offset + position * model.hidden_size * whole.cols, model.hidden_size, whole.cols};
}

template <class T>
LayerParams<T> flat_tensors(const Model& model, T* flat, Index layer, Index direction) {
  LayerParams<T> tensors;
  for (const Param param : kParams) {
    const Block block = tensor_block(model, layer, direction, param);
    if (block.rows > 0) tensor(tensors, param) = flat + block.offset;
  }
  return tensors;
}

/// One lane's tensors, whichever form the caller gave.
template <class T>
LayerParams<const T> tensors_of(const Model& model, const Params<T>& params, Index layer,
                                Index direction) {
  if (params.is_separate()) return params.separate(model.lane(layer, direction));
  return flat_tensors(model, params.flat(), layer, direction);
}

template <class T>
LayerGrads<T> tensors_of(const Model& model, const ParamGrads<T>& grads, Index layer,
                         Index direction) {
  if (grads.is_separate()) return grads.separate()[model.lane(layer, direction)];
  LayerGrads<T> tensors;
  if (grads.flat().req == GradReq::kNull) return tensors;
  const LayerParams<T> places = flat_tensors(model, grads.flat().data, layer, direction);
  for (const Param param : kParams) {
    if (T* const place = tensor(places, param)) tensor(tensors, param) = {place, grads.flat().req};
  }
  return tensors;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
