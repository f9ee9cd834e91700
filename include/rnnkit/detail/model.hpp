// What the drivers know of a cell and a stack: sizes and stages, but no maths.
#pragma once

#include "rnnkit/config.hpp"
#include "rnnkit/params.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A cell's pointwise functions: a row of the kernel table.
enum CellKernel { kReluKernel, kTanhKernel, kLstmKernel, kGruKernel, kCellKernels };

inline constexpr int kMaxGates = 4;

struct CellTraits {
  CellKernel kernel;
  Index gates;
  Gate gate_order[kMaxGates];
  Index saved_values;  ///< For each unit and step, besides h. With none, backward is given h.
  bool has_c;
  bool has_bypass;  ///< The old h reaches the new one directly, as well as through w_hh.
};

/// In the order of Cell, after kUnset.
inline constexpr CellTraits kCells[] = {
    {kReluKernel, 1, {Gate::kCandidate}, 0, false, false},
    {kTanhKernel, 1, {Gate::kCandidate}, 0, false, false},
    {kLstmKernel,
     4,
     {Gate::kInput, Gate::kForget, Gate::kCandidate, Gate::kOutput},
     5,
     true,
     false},
    {kGruKernel, 3, {Gate::kReset, Gate::kUpdate, Gate::kCandidate}, 4, false, true},
};

/// A product with recurrent weights, and the pointwise function that follows it.
struct Stage {
  Index gates;
  Index units;        ///< Of each gate.
  Index depth;        ///< The width of the vector that the weights multiply.
  Index first_delta;  ///< Where the gradient of its sums starts in a row of deltas.

  Index width() const { return gates * units; }
};

/// A valid Config, with what follows from it.
struct Model {
  explicit Model(const Config& valid)
      : config(valid),
        cell(kCells[static_cast<int>(valid.cell) - 1]),
        layers(valid.num_layers),
        directions(valid.direction == Direction::kBidirectional ? 2 : 1),
        hidden_size(valid.hidden_size),
        output_size(valid.hidden_size),
        gate_width(cell.gates * hidden_size),
        // The GRU scales its recurrent sums, so their gradient is not that of the input sums.
        stage{cell.gates, hidden_size, output_size, valid.cell == Cell::kGru ? gate_width : 0},
        delta_width(stage.first_delta + stage.width()) {}

  /// Both directions of a layer's output.
  Index layer_width() const { return directions * output_size; }
  Index input_size(Index layer) const { return layer == 0 ? config.input_size : layer_width(); }

  Index max_input_size() const {
    return layers > 1 && layer_width() > config.input_size ? layer_width() : config.input_size;
  }

  /// A lane is one direction of one layer. States and parameters are in the order of lanes.
  Index lanes() const { return layers * directions; }
  Index lane(Index layer, Index direction) const { return layer * directions + direction; }

  const Config& config;
  const CellTraits& cell;
  Index layers;
  Index directions;
  Index hidden_size;
  Index output_size;  ///< The width of h.
  Index gate_width;   ///< G * H
  Stage stage;
  /// Deltas are the gradients of a step's sums. A row of them starts with those of the input sums.
  Index delta_width;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
