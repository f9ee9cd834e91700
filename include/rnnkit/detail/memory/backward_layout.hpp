// What lies where in the workspace of the backward pass.
#pragma once

#include <algorithm>
#include <optional>

#include "rnnkit/detail/memory/forward_layout.hpp"
#include "rnnkit/detail/memory/reserve_layout.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The two halves of backward each leave out what only the other needs.
template <class T>
struct BackwardLayout {
  BackwardLayout(const Model& model, const Batch& batch, Pass pass, Carver& carver)
      : chunks(pieces_of_about(kBackwardChunkRows, batch)),
        spans(training_spans(batch)),
        schedule(batch, carver) {
    const auto for_chunk = [&](Index width) {
      return carver.matrices<T>(model.directions, chunks.max_rows, scratch_stride<T>(width));
    };
    x = for_chunk(model.max_input_size());
    old_h = for_chunk(model.output_size);
    if (pass == Pass::kBackward) deltas = for_chunk(model.delta_width);
    if (pass != Pass::kBackwardWeights) carve_for_data(model, batch, carver);
    if (pass != Pass::kBackwardData) carve_for_weights(model, carver);
    if (batch.checkpoint_interval > 0) {
      forward.emplace(model, batch, pass, carver);
      tape = {model, batch, model.layers_in_step(), carver};
    }
  }

  Pieces chunks;
  Pieces spans;
  ScheduleLayout schedule;
  // For each lane, the gradients that are carried from step to step, by slot:
  Matrices<T> dh = {};
  Matrices<T> dc = {};
  // For each direction of the layer in hand:
  Matrices<T> w_ih = {};                       ///< Packed to multiply deltas.
  Matrices<T> stage_weights[kMaxStages] = {};  ///< Likewise.
  Matrices<T> d_inner = {};                    ///< From the second stage to the first, by slot.
  // Likewise, the rows of one chunk:
  Matrices<T> x = {};  ///< And then dx.
  Matrices<T> old_h = {};
  Matrices<T> inner = {};
  Matrices<T> dy = {};
  Matrices<T> deltas = {};
  Matrices<T> transposed_deltas = {};
  Matrices<T> packed_x = {};
  Matrices<T> packed_operands[kMaxStages] = {};
  // By the first direction's steps:
  StepRows<T> lower_dy;   ///< From each layer to the one below, for two layers at a time.
  StepRows<T> second_dx;  ///< The second direction's share waits, to be added in a fixed order.
  // With checkpoints, for recomputing a span:
  std::optional<ForwardLayout<T>> forward;
  Tape<T> tape;

 private:
  void carve_for_data(const Model& model, const Batch& batch, Carver& carver) {
    const Index directions = model.directions;
    const Index sequences = batch.batch_size;
    const Index inputs = model.max_input_size();
    const Index h_stride = scratch_stride<T>(model.output_size);
    const Index unit_stride = scratch_stride<T>(model.hidden_size);
    w_ih = carver.matrices<T>(directions, model.gate_width, whole_panels<T>(inputs));
    for (Index index = 0; index < model.stage_count; ++index) {
      const Stage& stage = model.stages[index];
      stage_weights[index] =
          carver.matrices<T>(directions, stage.width(), whole_panels<T>(stage.depth));
    }
    dh = carver.matrices<T>(model.lanes(), sequences, h_stride);
    dc = carver.matrices<T>(model.cell.has_c() ? model.lanes() : 0, sequences, unit_stride);
    d_inner = carver.matrices<T>(model.has_inner() ? directions : 0, sequences, unit_stride);
    dy = carver.matrices<T>(directions, chunks.max_rows, h_stride);
    const Index rows = directions == 1 ? spans.max_rows : all_rows(batch);
    lower_dy = {batch, std::min<Index>(model.layers - 1, 2), {rows, model.layer_width()}, carver};
    second_dx = {batch, directions - 1, {rows, inputs}, carver};
  }

  void carve_for_weights(const Model& model, Carver& carver) {
    const Index directions = model.directions;
    const Index rows = chunks.max_rows;
    inner = carver.matrices<T>(model.has_inner() ? directions : 0, rows,
                               scratch_stride<T>(model.hidden_size));
    packed_x = carver.matrices<T>(directions, rows, whole_panels<T>(model.max_input_size()));
    for (Index index = 0; index < model.stage_count; ++index) {
      packed_operands[index] =
          carver.matrices<T>(directions, rows, whole_panels<T>(model.stages[index].depth));
    }
    const Index tallest = whole_panels<T>(std::max(model.gate_width, model.output_size));
    transposed_deltas = carver.matrices<T>(directions, tallest, scratch_stride<T>(rows));
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
