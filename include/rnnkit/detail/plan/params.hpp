// Finding a tensor or a gate in the caller's parameters, whichever form they have.
#pragma once

#include <cstring>

#include "rnnkit/detail/plan/model.hpp"
#include "rnnkit/types/params.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Param kParams[] = {Param::kInputWeight, Param::kRecurrentWeight,
                                    Param::kInputBias,   Param::kRecurrentBias,
                                    Param::kProjection,  Param::kPeephole};

template <class View>
bool wants(const Grad<View>& grad) {
  return grad.req != GradReq::kNull;
}

/// The member of a LayerParams or LayerGrads that `param` names.
template <class Layer>
auto& member(Layer& layer, Param param) {
  switch (param) {
    case Param::kInputWeight: return layer.w_ih;
    case Param::kRecurrentWeight: return layer.w_hh;
    case Param::kInputBias: return layer.b_ih;
    case Param::kRecurrentBias: return layer.b_hh;
    case Param::kProjection: return layer.w_hr;
    default: return layer.peephole;
  }
}

/// A parameter tensor, or null if the model lacks it.
template <class T>
const T* find_param(const Model& model, const Params<T>& params, Index layer_direction,
                    Index param) {
  if (!model.has_param(layer_direction, param)) return nullptr;
  if (!params.is_separate()) return params.flat() + model.flat_block(layer_direction, param).offset;
  if (params.list()) return params.list()[model.first_tensor(layer_direction) + param];
  const LayerParams<const T> tensors = params.separate(layer_direction);
  return member(tensors, static_cast<Param>(param));
}

/// A parameter tensor's gradient, whose request is kNull if the model lacks the tensor.
template <class T>
Grad<T*> find_param(const Model& model, const ParamGrads<T>& grads, Index layer_direction,
                    Index param) {
  if (!model.has_param(layer_direction, param)) return {};
  if (grads.list()) return grads.list()[model.first_tensor(layer_direction) + param];
  if (grads.is_separate())
    return member(grads.separate()[layer_direction], static_cast<Param>(param));
  if (grads.flat().req == GradReq::kNull) return {};
  return {grads.flat().data + model.flat_block(layer_direction, param).offset, grads.flat().req};
}

/// Whether a tensor's gradient is asked for. It is quicker than find_param() on a flat array.
template <class T>
bool wants_param(const Model& model, const ParamGrads<T>& grads, Index layer_direction,
                 Index param) {
  if (!model.has_param(layer_direction, param)) return false;
  const Grad<T*> grad =
      grads.is_separate() ? find_param(model, grads, layer_direction, param) : grads.flat();
  return grad.req != GradReq::kNull;
}

/// Which H rows of a tensor are the gate's; kNone if none are.
inline Index gate_position(const Model& model, Param param, Gate gate, Index layer = 0) {
  if (!model.has_param(layer * model.directions, number_of(param))) return kNone;
  const ParamSpec& spec = model.cell(layer).params[number_of(param)];
  for (Index position = 0; spec.gates && position < spec.rows / model.config.hidden_size;
       ++position) {
    if (spec.gates[position] == gate) return position;
  }
  return kNone;
}

/// One gate's rows of a tensor, or with Gate::kAll the whole of it.
struct BlockId {
  Index layer;
  Index direction;
  Param param;
  Gate gate = Gate::kAll;
};

inline bool has_layer_direction(const Model& model, Index layer, Index direction) {
  return Range{0, model.layers}.contains(layer) && Range{0, model.directions}.contains(direction);
}

/// Where a block is in the flat array. Empty if the model has no such block.
inline Block find_block(const Model& model, const BlockId& id) {
  if (model.is_custom() || !has_layer_direction(model, id.layer, id.direction)) return {};
  const Block whole =
      model.flat_block(id.layer * model.directions + id.direction, number_of(id.param));
  if (id.gate == Gate::kAll) return whole;
  const Index position = gate_position(model, id.param, id.gate, id.layer);
  const Index units = model.config.hidden_size;
  return position == kNone ? Block{}
                           : Block{whole.offset + position * units * whole.cols, units, whole.cols};
}

inline Block find_block(const Model& model, Index layer, Index direction, const char* name) {
  if (!has_layer_direction(model, layer, direction)) return {};
  for (Index number = 0; number < model.cell(layer).params.size(); ++number) {
    if (std::strcmp(model.cell(layer).params[number].name, name) == 0)
      return model.flat_block(layer * model.directions + direction, number);
  }
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
