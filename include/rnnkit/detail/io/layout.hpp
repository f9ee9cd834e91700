// A row of the format table, applied to a model: its tensors, and where each gate is in them.
#pragma once

#include <cstddef>
#include <cstdio>
#include <cstring>

#include "rnnkit/detail/io/table.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Where one gate's rows of a Param are, or all those of the projection.
struct GateOffset {
  Index tensor = -1;  ///< -1 if the format does not store them.
  Index offset = 0;
  Index row_stride = 0;
  Index col_stride = 0;
};

/// A format's tensors, for a config that it can express.
class FormatLayout {
 public:
  FormatLayout(const Config& config, Format format)
      : format_(traits_of(format)), config_(with_stored_biases(config, format_)) {}
  FormatLayout(const FormatLayout&) = delete;

  Index tensor_count() const {
    if (is_flat()) return 1;
    return (is_by_direction() ? model_.layer_directions() : model_.layers) * set_size();
  }

  TensorInfo info(Index index) const {
    TensorInfo info;
    if (is_flat()) {
      std::snprintf(info.name, sizeof info.name, "weights");
      add_axis(info, model_.flat_count());
      return info;
    }
    const Index set = index / set_size();
    const Index layer = is_by_direction() ? set / model_.directions : set;
    const bool is_reverse = is_by_direction() && set % model_.directions == 1;
    for (const Param param : kParams) {
      if (!starts_tensor(param) || index_in_set(param) != index % set_size()) continue;
      std::snprintf(info.name, sizeof info.name, "%s_l%d%s", tensor_name(param),
                    static_cast<int>(layer), is_reverse ? "_reverse" : "");
      add_axes(info, layer, param);
    }
    return info;
  }

  GateOffset find(Index layer, Index direction, Param param, Gate gate) const {
    const Block block = find_block(model_, {layer, direction, param});
    if (block.rows == 0 || (is_candidate_only(param) && gate != Gate::kCandidate)) return {};
    GateOffset found = start(layer, direction, param);
    const bool is_transposed = format_.axes != Axes::kOutIn;
    found.row_stride = is_transposed ? 1 : block.cols;
    found.col_stride = is_transposed ? block.rows : 1;
    found.offset += position(param, gate) * config_.hidden_size * found.row_stride;
    return found;
  }

 private:
  static Config with_stored_biases(Config config, const FormatTraits& format) {
    if (format.biases == Biases::kAsConfigured) return config;
    if (config.bias == Bias::kNone && format.biases != Biases::kAlwaysTwo) return config;
    const bool prefers_one =
        format.biases == Biases::kOneOrTwo || format.biases == Biases::kOneOrCandidate;
    config.bias = prefers_one && !has_gated_bias(config) ? Bias::kInput : Bias::kBoth;
    return config;
  }

  static void add_axis(TensorInfo& info, Index extent) {
    info.count = (info.rank == 0 ? 1 : info.count) * static_cast<std::size_t>(extent);
    info.shape[info.rank++] = extent;
  }

  bool is_by_direction() const { return format_.grouping == Grouping::kByDirection; }
  bool is_flat() const { return !is_by_direction() && format_.grouping != Grouping::kByLayer; }
  bool joins_biases() const { return !tensor_name(Param::kRecurrentBias); }

  const char* tensor_name(Param param) const {
    return format_.tensor_names[static_cast<int>(param)];
  }

  bool is_candidate_only(Param param) const {
    return param == Param::kRecurrentBias && format_.biases == Biases::kOneOrCandidate;
  }

  /// How many values of one layer direction's Param the format stores.
  Index stored(Index layer, Param param) const {
    const Block block = find_block(model_, {layer, 0, param});
    return block.rows > 0 && is_candidate_only(param) ? config_.hidden_size
                                                      : block.rows * block.cols;
  }

  /// One direction's share of the tensor that `param` starts.
  Index direction_size(Index layer, Param param) const {
    const bool has_both = param == Param::kInputBias && joins_biases();
    return stored(layer, param) + (has_both ? stored(layer, Param::kRecurrentBias) : 0);
  }

  bool starts_tensor(Param param) const { return tensor_name(param) && stored(0, param) > 0; }

  /// How many tensors of a set precede the one that `param` starts.
  Index index_in_set(Param param) const {
    Index count = 0;
    for (const Param earlier : kParams) count += earlier < param && starts_tensor(earlier) ? 1 : 0;
    return count;
  }

  Index set_size() const {
    return index_in_set(Param::kPeephole) + (starts_tensor(Param::kPeephole) ? 1 : 0);
  }

  void add_axes(TensorInfo& info, Index layer, Param param) const {
    const bool is_matrix = param == Param::kInputWeight || param == Param::kRecurrentWeight ||
                           param == Param::kProjection;
    const Block block = find_block(model_, {layer, 0, param});
    const Index rows = direction_size(layer, param) / block.cols;
    if (format_.axes == Axes::kInGateUnit) add_axis(info, 1);
    if (!is_by_direction()) add_axis(info, model_.directions);
    if (is_matrix && format_.axes != Axes::kOutIn) add_axis(info, block.cols);
    if (format_.axes == Axes::kInGateUnit && param != Param::kProjection) {
      add_axis(info, rows / config_.hidden_size);
      add_axis(info, config_.hidden_size);
    } else if (is_by_direction() && rows > block.rows) {  // Two biases, a row each.
      add_axis(info, 2);
      add_axis(info, block.rows);
    } else {
      add_axis(info, rows);
    }
    if (is_matrix && format_.axes == Axes::kOutIn) add_axis(info, block.cols);
  }

  /// The tensor and the offset of a layer direction's Param.
  GateOffset start(Index layer, Index direction, Param param) const {
    if (format_.grouping == Grouping::kFlat)
      return {0, find_block(model_, {layer, direction, param}).offset};
    const bool is_joined = param == Param::kRecurrentBias && joins_biases();
    Param first = is_joined ? Param::kInputBias : param;
    if (format_.grouping == Grouping::kFlatByParam) {
      if (param == Param::kRecurrentWeight) first = Param::kInputWeight;
      const Index before = first == param ? 0 : model_.directions * stored(layer, first);
      const Index offset = find_block(model_, {layer, 0, first}).offset + before;
      return {0, offset + direction * stored(layer, param)};
    }
    const Index offset = is_joined ? stored(layer, first) : 0;
    if (is_by_direction())
      return {(layer * model_.directions + direction) * set_size() + index_in_set(first), offset};
    return {layer * set_size() + index_in_set(first),
            direction * direction_size(layer, first) + offset};
  }

  /// Which block of H rows is the gate's.
  Index position(Param param, Gate gate) const {
    if (gate == Gate::kAll || is_candidate_only(param)) return 0;
    if (config_.cell != Cell::kLstm && config_.cell != Cell::kGru)
      return gate_position(model_, param, gate);
    const char* order = config_.cell == Cell::kLstm ? format_.lstm_order : format_.gru_order;
    if (param == Param::kPeephole) order = format_.peephole_order;
    return std::strchr(order, kGateLetters[static_cast<int>(gate)]) - order;
  }

  const FormatTraits& format_;
  const Config config_;  ///< With the biases that the format stores.
  const Model model_{config_};
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
