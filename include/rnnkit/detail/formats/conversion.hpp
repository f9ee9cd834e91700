// Copying parameters between two layouts, gate by gate. Import and export are the same walk.
//
// Each side is a function from a BlockId to a Piece.
#pragma once

#include <cstddef>
#include <type_traits>

#include "rnnkit/detail/checks/config.hpp"
#include "rnnkit/detail/checks/params.hpp"
#include "rnnkit/detail/formats/layout.hpp"
#include "rnnkit/span.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct Piece {
  T& at(Index row, Index col) const { return data[row * row_stride + col * col_stride]; }

  T* data = nullptr;  ///< Null if this side does not store it.
  Index row_stride = 0;
  Index col_stride = 0;
};

/// `tensors_of_lane(layer, direction)` gives a LayerParams.
template <class Tensors>
auto our_pieces(const Model& model, Tensors tensors_of_lane) {
  return [&model, tensors_of_lane](const BlockId& id) {
    const auto tensors = tensors_of_lane(id.layer, id.direction);
    auto* first = tensor(tensors, id.param);
    const Block whole = tensor_block(model, id.layer, id.direction, id.param);
    const Index cols = whole.cols;
    if (first) first += find_block(model, id).offset - whole.offset;
    return Piece<std::remove_pointer_t<decltype(first)>>{first, cols, 1};
  };
}

template <class T>
auto their_pieces(const FormatLayout& layout, Span<const Span<T>> tensors) {
  return [&layout, tensors](const BlockId& id) -> Piece<T> {
    const Place place = layout.place(id.layer, id.direction, id.param, id.gate);
    if (place.tensor < 0) return {};
    return {tensors.data[place.tensor].data + place.offset, place.row_stride, place.col_stride};
  };
}

template <class T>
Status check_format_tensors(const FormatLayout& layout, Span<const Span<T>> tensors) {
  RNNKIT_RETURN_IF_ERROR(check_span("tensors", tensors, layout.tensor_count()));
  for (Index index = 0; index < layout.tensor_count(); ++index) {
    const TensorInfo info = layout.info(index);
    RNNKIT_RETURN_IF_ERROR(
        check_span(info.name, tensors.data[index], static_cast<Index>(info.count)));
  }
  return {};
}

/// Whether the model has nowhere to put, or to add, this bias.
inline bool drops_bias(const Config& config, Param param, Gate gate) {
  if (config.bias != Bias::kInput) return config.bias == Bias::kNone;
  return param == Param::kRecurrentBias && gate == Gate::kCandidate && has_gated_bias(config);
}

/// For import; every format has room for all of our biases.
template <class Source>
Status check_no_bias_is_lost(const Model& model, const Source& source) {
  for (Index lane = 0; lane < model.lanes(); ++lane) {
    const Index layer = lane / model.directions;
    for (const Param param : {Param::kInputBias, Param::kRecurrentBias}) {
      for (Index position = 0; position < model.cell.gates; ++position) {
        const Gate gate = model.cell.gate_order[position];
        const auto bias = source({layer, lane % model.directions, param, gate});
        if (!bias.data || !drops_bias(model.config, param, gate)) continue;
        for (Index unit = 0; unit < model.hidden_size; ++unit) {
          if ((bits_of(double{bias.at(unit, 0)}) & ~kSignBit) == 0) continue;
          return fail(Code::kUnsupported,
                      {name_of(param), " of layer ", layer, " is not zero, but ",
                       model.config.bias == Bias::kNone
                           ? "bias is kNone"
                           : "bias is kInput and the GRU's candidate cannot merge its two biases"});
        }
      }
    }
  }
  return {};
}

template <class Source, class Destination>
void convert_piece(const Model& model, const BlockId& id, const Source& source,
                   const Destination& destination) {
  const auto to = destination(id);
  if (!to.data) return;
  const auto from = source(id);
  const Index rows = id.gate == Gate::kAll ? model.output_size : model.hidden_size;
  const Index cols = id.param == Param::kInputBias || id.param == Param::kRecurrentBias
                         ? 1
                         : tensor_block(model, id.layer, id.direction, id.param).cols;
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
  for (Index lane = 0; lane < model.lanes(); ++lane) {
    const auto convert_gate = [&](Param param, Gate gate) {
      const BlockId id{lane / model.directions, lane % model.directions, param, gate};
      convert_piece(model, id, source, destination);
    };
    convert_gate(Param::kProjection, Gate::kAll);
    for (const Param param : kParams) {
      for (Index position = 0; position < model.cell.gates; ++position) {
        const Gate gate = model.cell.gate_order[position];
        if (gate_position(model, param, gate) >= 0) convert_gate(param, gate);
      }
    }
  }
}

/// For a config that the format can express.
template <class T>
Status import_tensors(const Config& config, Format format, Span<const Span<const T>> tensors,
                      Span<T> flat) {
  const Model model(config);
  const FormatLayout layout(config, format);
  RNNKIT_RETURN_IF_ERROR(check_format_tensors(layout, tensors));
  RNNKIT_RETURN_IF_ERROR(check_flat("flat", model, flat.data, flat.count));
  const auto theirs = their_pieces(layout, tensors);
  const auto ours = our_pieces(model, [&](Index layer, Index direction) {
    return flat_tensors(model, flat.data, layer, direction);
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
  const auto ours = our_pieces(model, [&](Index layer, Index direction) {
    return tensors_of(model, params, layer, direction);
  });
  convert(model, ours, their_pieces(layout, tensors));
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
