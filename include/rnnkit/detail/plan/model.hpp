// A stack of cells: its sizes, and where each parameter is.
#pragma once

#include "rnnkit/config.hpp"
#include "rnnkit/detail/cells/builtin.hpp"
#include "rnnkit/detail/cells/program.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// How many directions' h lie side by side in a layer's output.
inline Index output_parts(const Config& config) {
  return config.direction == Direction::kBidirectional && !config.sum_directions ? 2 : 1;
}

/// A valid Config, with what follows from it. The config must outlive it.
///
/// States and parameters are numbered by layer direction: layer * D + direction.
class Model {
 public:
  /// Only the widths of a built-in cell's rows depend on `line`.
  explicit Model(const Config& valid, Precision of_products = Precision::kFull,
                 Index line = kLine<float>)
      : config(valid),
        precision(of_products),
        layers(valid.num_layers),
        directions(valid.direction == Direction::kBidirectional ? 2 : 1) {
    for (Index layer = 0; layer < std::min<Index>(layers, 2); ++layer) {
      if (is_custom()) {
        cells_[layer] = valid.custom_cell->layers[layer];
        continue;
      }
      cells_[layer].line = line;
      cells_[layer].x_width = layer == 0 ? valid.input_size : layer_width();
      describe_builtin(valid, valid.skip_input && layer == 0, cells_[layer]);
    }
  }

  explicit Model(Config&& valid, Precision of_products = {}, Index line = {}) = delete;

  bool is_custom() const { return config.cell == Cell::kCustom; }
  const CellSpec& cell(Index layer = 0) const { return cells_[layer > 0]; }
  const CellSpec& cell_of(Index layer_direction) const {
    return cells_[layer_direction >= directions];
  }
  /// The largest that a member is in any layer.
  Index most(Index CellSpec::*member) const {
    return std::max(cell().*member, cell(layers - 1).*member);
  }

  Index layer_directions() const { return layers * directions; }
  Index h_width() const { return cell().states[0]; }
  /// All of a layer's output.
  Index layer_width() const { return output_parts(config) * h_width(); }
  Index input_width(Index layer) const { return cell(layer).x_width; }

  /// How many layers can take a segment in turn. A bidirectional one needs all of its input.
  Index layers_per_segment() const { return directions == 1 ? layers : 1; }

  /// Whether a direction starts at each sequence's last row.
  bool is_reversed(Index direction) const {
    return direction == 1 || config.direction == Direction::kReverse;
  }

  /// In int16 a small product stays in float, since rounding its operands would take what it saves.
  Precision precision_of(const Product& product) const {
    constexpr Index kLeastSide = 32;
    const bool is_too_small =
        precision == Precision::kInt16 && std::min(product.k, product.rows()) < kLeastSide;
    return is_too_small || product.weights == kNone ? Precision::kFull : precision;
  }

  /// The length of the flat array.
  Index flat_count() const {
    Index values = 0;
    for (Index layer = 0; layer < std::min<Index>(layers, 2); ++layer) {
      for (const ParamSpec& spec : cell(layer).params)
        values += spec.rows * spec.columns * (layer == 0 ? 1 : layers - 1) * directions;
    }
    return values;
  }

  bool has_param(Index layer_direction, Index param) const {
    const CellSpec& spec = cell_of(layer_direction);
    return 0 <= param && param < spec.params.size() && spec.params[param].rows > 0;
  }

  /// A tensor's place in the flat array. Empty if the model lacks it.
  Block flat_block(Index layer_direction, Index param) const {
    if (!has_param(layer_direction, param)) return {};
    const CellSpec& own = cell_of(layer_direction);
    const ParamKind kind = own.params[param].kind;
    Index offset = 0;
    for (Index layer = 0; layer < std::min<Index>(layers, 2); ++layer) {
      const Range alike = layer == 0 ? Range{0, directions} : Range{directions, layer_directions()};
      const Index before = std::clamp(layer_direction, alike.begin, alike.end) - alike.begin;
      for (Index number = 0; number < cell(layer).params.size(); ++number) {
        const ParamSpec& spec = cell(layer).params[number];
        const Index copies = spec.kind < kind    ? alike.size()
                             : spec.kind == kind ? before + (&cell(layer) == &own && number < param)
                                                 : 0;
        offset += copies * spec.rows * spec.columns;
      }
    }
    return {offset, own.params[param].rows, own.params[param].columns};
  }

  /// Where a layer direction's tensors start in a list of them all.
  Index first_tensor(Index layer_direction) const {
    const Index lowest = std::min(layer_direction, directions);
    return lowest * cell().params.size() +
           (layer_direction - lowest) * cell(layers - 1).params.size();
  }

  const Config& config;
  Precision precision;
  Index layers;
  Index directions;

 private:
  CellSpec cells_[2];
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
