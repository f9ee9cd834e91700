// Copying parameters between two layouts, gate by gate. Import and export are the same walk.
//
// Each side is a function from a BlockId to a GateView.
#pragma once

#include <type_traits>

#include "rnnkit/detail/front/check_params.hpp"
#include "rnnkit/detail/io/layout.hpp"
#include "rnnkit/types/span.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct GateView {
  T& at(Index row, Index col) const { return data[row * row_stride + col * col_stride]; }

  T* data = nullptr;  ///< Null if this side does not store it.
  Index row_stride = 0;
  Index col_stride = 0;
};

/// `tensor_of(layer direction, param)` gives a tensor's first value, or null.
template <class TensorOf>
auto our_gates(const Model& model, TensorOf tensor_of) {
  return [&model, tensor_of](const BlockId& id) {
    auto* first = tensor_of(id.layer * model.directions + id.direction, number_of(id.param));
    const Block whole = find_block(model, {id.layer, id.direction, id.param});
    if (first) first += find_block(model, id).offset - whole.offset;
    return GateView<std::remove_pointer_t<decltype(first)>>{first, whole.cols, 1};
  };
}

template <class T>
auto their_gates(const FormatLayout& layout, Span<const Span<T>> tensors) {
  return [&layout, tensors](const BlockId& id) -> GateView<T> {
    const GateOffset found = layout.find(id.layer, id.direction, id.param, id.gate);
    if (found.tensor < 0) return {};
    return {tensors.data[found.tensor].data + found.offset, found.row_stride, found.col_stride};
  };
}

template <class T>
Status check_format_tensors(const FormatLayout& layout, Span<const Span<T>> tensors) {
  RNNKIT_RETURN_IF_ERROR(
      check_array("tensors", tensors.data, tensors.count, layout.tensor_count()));
  for (Index index = 0; index < layout.tensor_count(); ++index) {
    const TensorInfo info = layout.info(index);
    RNNKIT_RETURN_IF_ERROR(check_array(info.name, tensors.data[index].data,
                                       tensors.data[index].count, static_cast<Index>(info.count)));
  }
  return {};
}

inline bool is_bias(Param param) {
  return param == Param::kInputBias || param == Param::kRecurrentBias;
}

/// Whether the model has nowhere to put, or to add, this bias.
inline bool drops_bias(const Config& config, Param param, Gate gate) {
  if (config.bias != Bias::kInput) return config.bias == Bias::kNone;
  return param == Param::kRecurrentBias && gate == Gate::kCandidate && has_gated_bias(config);
}

/// Only an import can lose a bias: every format can hold all of ours.
template <class Source>
Status check_no_bias_is_lost(const Model& model, const Source& source) {
  for (Index index = 0; index < model.layer_directions(); ++index) {
    const Index layer = index / model.directions;
    for (const Param param : {Param::kInputBias, Param::kRecurrentBias}) {
      for (Index position = 0; position < model.cell().inputs[0].gates; ++position) {
        const Gate gate = model.cell().params[0].gates[position];
        const auto bias = source({layer, index % model.directions, param, gate});
        if (!bias.data || !drops_bias(model.config, param, gate)) continue;
        for (Index unit = 0; unit < model.config.hidden_size; ++unit) {
          if ((bits_of(double{bias.at(unit, 0)}) & ~kSignBit) == 0) continue;
          return fail(Code::kUnsupported, "%s of layer %" PRId64 " is not zero, but %s",
                      name_of(param), layer,
                      model.config.bias == Bias::kNone
                          ? "bias is kNone"
                          : "bias is kInput and the GRU's candidate cannot merge its two biases");
        }
      }
    }
  }
  return {};
}

template <class Source, class Destination>
void convert_block(const Model& model, const BlockId& id, const Source& source,
                   const Destination& destination) {
  const auto to = destination(id);
  if (!to.data) return;
  const auto from = source(id);
  const Index rows = id.gate == Gate::kAll ? model.h_width() : model.config.hidden_size;
  const Index cols = is_bias(id.param) ? 1 : find_block(model, id).cols;
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; ++col) to.at(row, col) = from.data ? from.at(row, col) : 0;
  }
  if (id.param != Param::kInputBias) return;
  const BlockId second_id{id.layer, id.direction, Param::kRecurrentBias, id.gate};
  const auto second = source(second_id);
  if (!second.data || destination(second_id).data) return;
  for (Index row = 0; row < rows; ++row) to.at(row, 0) += second.at(row, 0);
}

template <class Source, class Destination>
void convert(const Model& model, const Source& source, const Destination& destination) {
  for (Index index = 0; index < model.layer_directions(); ++index) {
    const auto convert_gate = [&](Param param, Gate gate) {
      const BlockId id{index / model.directions, index % model.directions, param, gate};
      convert_block(model, id, source, destination);
    };
    convert_gate(Param::kProjection, Gate::kAll);
    for (const Param param : kParams) {
      for (Index position = 0; position < model.cell().inputs[0].gates; ++position) {
        const Gate gate = model.cell().params[0].gates[position];
        // The other side may have a bias that the model lacks.
        if (is_bias(param) || gate_position(model, param, gate) != kNone) convert_gate(param, gate);
      }
    }
  }
}

/// Fills the flat array, for a config that the format can express.
template <class T>
Status import_tensors(const Config& config, Format format, Span<const Span<const T>> tensors,
                      Span<T> flat) {
  const Model model(config);
  const FormatLayout layout(config, format);
  RNNKIT_RETURN_IF_ERROR(check_format_tensors(layout, tensors));
  RNNKIT_RETURN_IF_ERROR(check_flat("flat", model, flat.data, flat.count));
  const auto theirs = their_gates(layout, tensors);
  const auto ours = our_gates(model, [&](Index index, Index param) {
    return model.has_param(index, param) ? flat.data + model.flat_block(index, param).offset
                                         : nullptr;
  });
  RNNKIT_RETURN_IF_ERROR(check_no_bias_is_lost(model, theirs));
  convert(model, theirs, ours);
  return {};
}

template <class T>
Status export_tensors(const Config& config, Format format, const Params<T>& params,
                      Span<const Span<T>> tensors) {
  const Model model(config);
  const FormatLayout layout(config, format);
  RNNKIT_RETURN_IF_ERROR(check_params(model, params));
  RNNKIT_RETURN_IF_ERROR(check_format_tensors(layout, tensors));
  const auto ours = our_gates(
      model, [&](Index index, Index param) { return find_param(model, params, index, param); });
  convert(model, ours, their_gates(layout, tensors));
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
