// What the drivers know of a stack: sizes and stages, but no maths.
#pragma once

#include <iterator>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/model/cell_options.hpp"
#include "rnnkit/detail/model/cells.hpp"
#include "rnnkit/precision.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A row of the table's stages, with a model's sizes. The operand of a second stage, the "inner"
/// vector, is the output of the first; that of any other is the old h.
struct Stage {
  StagePlace place;
  Param weights;
  Index first_row;  ///< Of that tensor.
  Index gates;
  Index units;        ///< Of each gate.
  Index depth;        ///< The width of the operand.
  Index first_delta;  ///< Where the gradient of its sums starts in a row of deltas.

  Index width() const { return gates * units; }
  Index index() const { return place == kSecondStage ? 1 : 0; }
  bool takes_inner() const { return place == kSecondStage; }
  bool gives_inner() const { return place == kFirstStage; }
};

/// A valid Config, with what follows from it.
struct Model {
  explicit Model(const Config& valid, Precision of_weights = Precision::kFull)
      : config(valid),
        precision(of_weights),
        cell(traits_of(valid.cell)),
        is_general(needs_general_cell(valid)),
        layers(valid.num_layers),
        directions(valid.direction == Direction::kBidirectional ? 2 : 1),
        hidden_size(valid.hidden_size),
        output_size(valid.projection_size > 0 ? valid.projection_size : hidden_size),
        gate_width(cell.gates * hidden_size),
        peephole_width(valid.peephole ? Index{std::size(kPeepholeGates)} * hidden_size : 0),
        // A general activation cannot be recalled from h.
        saved_values(is_general && cell.saved_values == 0 ? 1 : cell.saved_values),
        delta_width(gate_width + peephole_width) {
    if (valid.projection_size > 0 || valid.gru_reset_before) {
      add_stage(kFirstStage);
      add_stage(kSecondStage);
    } else {
      add_stage(kOnlyStage);
    }
  }

  /// Both directions of a layer's output.
  Index layer_width() const { return directions * output_size; }
  Index input_size(Index layer) const { return layer == 0 ? config.input_size : layer_width(); }
  bool has_inner() const { return stage_count == 2; }

  Index max_input_size() const {
    return layers > 1 && layer_width() > config.input_size ? layer_width() : config.input_size;
  }

  /// How many layers can take a span of steps in turn. A bidirectional one needs all of its input.
  Index layers_in_step() const { return directions == 1 ? layers : 1; }

  /// A lane is one direction of one layer. States and parameters are in the order of lanes.
  Index lanes() const { return layers * directions; }
  Index lane(Index layer, Index direction) const { return layer * directions + direction; }

  const Config& config;
  Precision precision;
  const CellTraits& cell;
  bool is_general;  ///< The cell reads its options at run time. A plain one has none but sizes.
  Index layers;
  Index directions;
  Index hidden_size;
  Index output_size;  ///< P, the width of h.
  Index gate_width;   ///< G * H
  Index peephole_width;
  Index saved_values;
  /// A row of deltas has those of the input sums, then a row's share of the peepholes' gradient,
  /// then those of any stage that has its own.
  Index delta_width;
  Index stage_count = 0;
  Stage stages[kMaxStages];

 private:
  RNNKIT_INLINE void add_stage(StagePlace place) {
    const StageTraits& traits = cell.stages[place];
    Stage& stage = stages[stage_count++];
    stage.place = place;
    stage.weights = traits.weights;
    stage.first_row = traits.first_gate * hidden_size;
    stage.gates = traits.gates;
    stage.units = traits.weights == Param::kProjection ? output_size : hidden_size;
    stage.depth = stage.takes_inner() ? hidden_size : output_size;
    stage.first_delta = traits.deltas == StageDeltas::kOwn ? delta_width : stage.first_row;
    if (traits.deltas == StageDeltas::kOwn) delta_width += stage.width();
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
