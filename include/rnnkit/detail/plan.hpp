// What lies where in the workspace and the reserve, and how the steps are cut into chunks.
// All of it follows from the shape alone, and no size shrinks as T or N grows.
#pragma once

#include <algorithm>

#include "rnnkit/batch.hpp"
#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/carver.hpp"
#include "rnnkit/detail/packed_weights.hpp"
#include "rnnkit/detail/schedule.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Forward, the input product covers this many rows at once: enough to run at full speed, and few
/// enough that its sums are still in cache when their steps come.
inline constexpr Index kForwardChunkRows = 128;

/// Backward, the weight gradients are read and written once for this many rows. Changing it
/// changes their bits.
inline constexpr Index kBackwardChunkRows = 256;

/// In inference, a one-way stack takes this many rows through all its layers before the next.
/// That bounds the workspace, and is long enough to repay bringing in each layer's weights again.
inline constexpr Index kSpanRows = 2048;

/// A cut of the steps into runs of about `target_rows` rows, and at least one step.
struct Runs {
  Runs(const Batch& batch, Index target_rows) {
    const Index all_rows = batch.seq_length * batch.batch_size;
    max_rows = std::min(all_rows, std::max(batch.batch_size, target_rows));
    steps =
        std::max<Index>(max_rows == all_rows ? batch.seq_length : max_rows / batch.batch_size, 1);
  }

  Index steps;
  Index max_rows;
};

template <class T>
struct ReserveLayout {
  ReserveLayout(const Model& model, const Batch& batch, Carver& carver) {
    const Index rows = batch.seq_length * batch.batch_size;
    const Index saved_width = model.saved_values * whole_panels<T>(model.hidden_size);
    hx = carver.matrices<T>(model.lanes(), batch.batch_size, model.output_size);
    saved = carver.matrices<T>(model.lanes(), rows, saved_width);
    inner = carver.matrices<T>(model.lanes(), rows, model.inner_width());
    outputs = carver.matrices<T>(model.layers, rows, model.layer_width());
  }

  Matrices<T> hx;       ///< For each lane, by slot.
  Matrices<T> saved;    ///< For each lane, by step and slot.
  Matrices<T> inner;    ///< Likewise: the operand of a second stage.
  Matrices<T> outputs;  ///< For each layer, by the first direction's steps and slot.
};

/// The contents of a deltas buffer: for each lane, the rows of all its steps, as in one chunk.
template <class T>
struct DeltasLayout {
  DeltasLayout(const Model& model, const Batch& batch, Carver& carver)
      : lanes(carver.matrices<T>(model.lanes(), batch.seq_length * batch.batch_size,
                                 scratch_stride<T>(model.delta_width))) {}

  Matrices<T> lanes;
};

template <class T>
struct ForwardLayout {
  ForwardLayout(const Model& model, const Batch& batch, Pass pass, Carver& carver)
      : chunks(batch, kForwardChunkRows),
        spans(batch, span_rows(model, batch, pass)),
        schedule(batch, carver) {
    const Index sequences = batch.batch_size;
    const Index directions = model.directions;
    const Index sums_width = sums_stride<T>(model.cell.gates, model.hidden_size);
    const Index unit_stride = scratch_stride<T>(model.hidden_size);
    const Index lane_size =
        pass == Pass::kPrepacked ? 0 : PackedLane<T>(model, model.max_input_size(), nullptr).size();
    const Index buffers = pass == Pass::kForwardTraining ? 0 : std::min<Index>(model.layers - 1, 2);

    weights = carver.matrices<T>(directions, 1, lane_size);
    h = carver.matrices<T>(model.lanes(), sequences, scratch_stride<T>(model.output_size));
    const bool two_stages = model.stage_count == 2;
    c = carver.matrices<T>(model.cell.has_c || two_stages ? model.lanes() : 0, sequences,
                           unit_stride);
    inner = carver.matrices<T>(two_stages ? directions : 0, chunks.max_rows, unit_stride);
    new_h = carver.matrices<T>(directions, chunks.max_rows, h.first.stride);
    x = carver.matrices<T>(directions, chunks.max_rows, scratch_stride<T>(model.max_input_size()));
    input_sums = carver.matrices<T>(directions, chunks.max_rows, sums_width);
    stage_sums = carver.matrices<T>(directions, sequences,
                                    std::max(sums_width, sums_stride<T>(1, model.output_size)));
    outputs = carver.matrices<T>(buffers, spans.max_rows, model.layer_width());
  }

  /// Each range of slots has its own part of a buffer for a chunk's rows.
  Matrix<T> rows_for(Matrix<T> buffer, Range slots) const {
    return buffer.from(slots.begin * chunks.steps);
  }

  Runs chunks;
  Runs spans;
  ScheduleLayout schedule;
  // For each lane, the state between stretches, by slot:
  Matrices<T> h;
  Matrices<T> c;
  // For each direction of the layer in hand:
  Matrices<T> weights;     ///< A PackedLane, unless they are prepacked.
  Matrices<T> stage_sums;  ///< By slot.
  // Likewise, the rows of one chunk:
  Matrices<T> x;
  Matrices<T> input_sums;
  Matrices<T> inner;  ///< From the first stage to the second.
  Matrices<T> new_h;
  /// In inference, the layers below the last take turns with these, as with the reserve's outputs.
  Matrices<T> outputs;

 private:
  static Index span_rows(const Model& model, const Batch& batch, Pass pass) {
    const bool bounded =
        pass != Pass::kForwardTraining && model.layers > 1 && model.directions == 1;
    return bounded ? kSpanRows : batch.seq_length * batch.batch_size;
  }
};

/// The two halves of backward each leave out what only the other needs.
template <class T>
struct BackwardLayout {
  BackwardLayout(const Model& model, const Batch& batch, Pass pass, Carver& carver)
      : chunks(batch, kBackwardChunkRows), schedule(batch, carver) {
    const Index rows = chunks.max_rows;
    const Index inputs = model.max_input_size();
    const Index h_stride = scratch_stride<T>(model.output_size);
    const Index unit_stride = scratch_stride<T>(model.hidden_size);
    const auto for_directions = [&](Index height, Index stride) {
      return carver.matrices<T>(model.directions, height, stride);
    };

    x = for_directions(rows, scratch_stride<T>(inputs));
    old_h = for_directions(rows, h_stride);
    if (pass == Pass::kBackward)
      deltas = for_directions(rows, scratch_stride<T>(model.delta_width));

    if (pass != Pass::kBackwardWeights) {
      const Index sequences = batch.batch_size;
      const Index all_rows = batch.seq_length * sequences;
      w_ih = for_directions(1, model.gate_width * whole_panels<T>(inputs));
      for (Index index = 0; index < model.stage_count; ++index) {
        const Stage& stage = model.stages[index];
        stage_weights[index] = for_directions(1, stage.width() * whole_panels<T>(stage.depth));
      }
      dh = for_directions(sequences, h_stride);
      dc = for_directions(model.cell.has_c ? sequences : 0, unit_stride);
      d_inner = for_directions(model.stage_count == 2 ? sequences : 0, unit_stride);
      dy = for_directions(rows, h_stride);
      h = for_directions(model.saved_values == 0 ? rows : 0, h_stride);
      layer_dx =
          carver.matrices<T>(std::min<Index>(model.layers - 1, 2), all_rows, model.layer_width());
      second_dx = carver.array<T>((model.directions - 1) * all_rows * inputs);
    }

    if (pass != Pass::kBackwardData) {
      inner = for_directions(model.stage_count == 2 ? rows : 0, unit_stride);
      packed_x = for_directions(1, rows * whole_panels<T>(inputs));
      for (Index index = 0; index < model.stage_count; ++index) {
        packed_operands[index] =
            for_directions(1, rows * whole_panels<T>(model.stages[index].depth));
      }
      const Index tallest = whole_panels<T>(std::max(model.gate_width, model.output_size));
      transposed_deltas = for_directions(tallest, scratch_stride<T>(rows));
    }
  }

  Runs chunks;
  ScheduleLayout schedule;
  // For each direction of the layer in hand. The weights, packed to multiply deltas:
  Matrices<T> w_ih = {};
  Matrices<T> stage_weights[kMaxStages] = {};
  // The gradients that are carried from step to step and from stage to stage, by slot:
  Matrices<T> dh = {};
  Matrices<T> dc = {};
  Matrices<T> d_inner = {};
  // The rows of one chunk:
  Matrices<T> x = {};  ///< And then dx.
  Matrices<T> old_h = {};
  Matrices<T> inner = {};
  Matrices<T> dy = {};
  Matrices<T> h = {};  ///< For a cell that saves nothing else.
  Matrices<T> deltas = {};
  Matrices<T> transposed_deltas = {};
  Matrices<T> packed_x = {};
  Matrices<T> packed_operands[kMaxStages] = {};
  /// The layers above the first take turns with these, for the gradient of their input.
  Matrices<T> layer_dx = {};
  /// The second direction's share of dx waits here, so that the two add up in a fixed order.
  T* second_dx = nullptr;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
