// What lies where in the workspace and the reserve, and how the steps are cut into chunks.
// All of it follows from the shape alone, and no size shrinks as T or N grows.
#pragma once

#include <algorithm>

#include "rnnkit/batch.hpp"
#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/carver.hpp"
#include "rnnkit/detail/packed_weights.hpp"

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
    const Index saved_width = model.cell.saved_values * whole_panels<T>(model.hidden_size);
    hx = carver.matrices<T>(model.lanes(), batch.batch_size, model.output_size);
    saved = carver.matrices<T>(model.lanes(), rows, saved_width);
    outputs = carver.matrices<T>(model.layers, rows, model.layer_width());
  }

  Matrices<T> hx;       ///< For each lane, by slot.
  Matrices<T> saved;    ///< For each lane, by step and slot.
  Matrices<T> outputs;  ///< For each layer, [T, N, D * H] in the first direction's order of steps.
};

template <class T>
struct ForwardLayout {
  ForwardLayout(const Model& model, const Batch& batch, Pass pass, Carver& carver)
      : chunks(batch, kForwardChunkRows), spans(batch, span_rows(model, batch, pass)) {
    const Index sequences = batch.batch_size;
    const Index directions = model.directions;
    const Index sums_width = sums_stride<T>(model.cell.gates, model.hidden_size);
    const Index lane_size =
        pass == Pass::kPrepacked ? 0 : PackedLane<T>(model, model.max_input_size(), nullptr).size();
    const Index buffers = pass == Pass::kForwardTraining ? 0 : std::min<Index>(model.layers - 1, 2);

    weights = carver.matrices<T>(directions, 1, lane_size);
    h = carver.matrices<T>(2 * model.lanes(), sequences, scratch_stride<T>(model.output_size));
    c = carver.matrices<T>(model.cell.has_c ? model.lanes() : 0, sequences,
                           scratch_stride<T>(model.hidden_size));
    x = carver.matrices<T>(directions, chunks.max_rows, scratch_stride<T>(model.max_input_size()));
    input_sums = carver.matrices<T>(directions, chunks.max_rows, sums_width);
    recurrent_sums = carver.matrices<T>(directions, sequences, sums_width);
    outputs = carver.matrices<T>(buffers, spans.max_rows, model.layer_width());
  }

  Runs chunks;
  Runs spans;
  Matrices<T> h;  ///< Two for each lane: a step reads one and writes the other.
  Matrices<T> c;  ///< For each lane.
  // For each direction of the layer in hand:
  Matrices<T> weights;  ///< A PackedLane, unless they are prepacked.
  Matrices<T> x;
  Matrices<T> input_sums;
  Matrices<T> recurrent_sums;
  /// In inference, the layers below the last take turns with these, as with the reserve's outputs.
  Matrices<T> outputs;

 private:
  static Index span_rows(const Model& model, const Batch& batch, Pass pass) {
    const bool bounded =
        pass != Pass::kForwardTraining && model.layers > 1 && model.directions == 1;
    return bounded ? kSpanRows : batch.seq_length * batch.batch_size;
  }
};

template <class T>
struct BackwardLayout {
  BackwardLayout(const Model& model, const Batch& batch, Carver& carver)
      : chunks(batch, kBackwardChunkRows) {
    const Index sequences = batch.batch_size;
    const Index all_rows = batch.seq_length * sequences;
    const Index directions = model.directions;
    const Index rows = chunks.max_rows;
    const Index inputs = model.max_input_size();
    const Index h_stride = scratch_stride<T>(model.output_size);
    const auto for_directions = [&](Index height, Index stride) {
      return carver.matrices<T>(directions, height, stride);
    };

    w_ih = for_directions(1, model.gate_width * whole_panels<T>(inputs));
    w_hh = for_directions(1, model.gate_width * whole_panels<T>(model.output_size));
    dh = for_directions(sequences, h_stride);
    dc = for_directions(model.cell.has_c ? sequences : 0, scratch_stride<T>(model.hidden_size));
    dy = for_directions(rows, h_stride);
    h = for_directions(model.cell.saved_values == 0 ? rows : 0, h_stride);
    old_h = for_directions(rows, h_stride);
    x = for_directions(rows, scratch_stride<T>(inputs));
    packed_old_h = for_directions(1, rows * whole_panels<T>(model.output_size));
    packed_x = for_directions(1, rows * whole_panels<T>(inputs));
    deltas = for_directions(rows, scratch_stride<T>(model.delta_width));
    transposed_deltas = for_directions(model.gate_width, transposed_stride(rows));
    layer_dx =
        carver.matrices<T>(std::min<Index>(model.layers - 1, 2), all_rows, model.layer_width());
    second_dx = carver.array<T>((directions - 1) * all_rows * inputs);
  }

  static Index transposed_stride(Index rows) { return scratch_stride<T>(rows); }

  Runs chunks;
  // For each direction of the layer in hand. The weights, packed to multiply deltas:
  Matrices<T> w_ih;
  Matrices<T> w_hh;
  // The gradient that is carried from step to step, by slot:
  Matrices<T> dh;
  Matrices<T> dc;
  // The rows of one chunk:
  Matrices<T> dy;
  Matrices<T> h;  ///< For a cell that saves nothing else.
  Matrices<T> old_h;
  Matrices<T> x;  ///< And then dx.
  Matrices<T> packed_old_h;
  Matrices<T> packed_x;
  Matrices<T> deltas;
  Matrices<T> transposed_deltas;
  /// The layers above the first take turns with these, for the gradient of their input.
  Matrices<T> layer_dx;
  /// The second direction's share of dx waits here, so that the two add up in a fixed order.
  T* second_dx;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
