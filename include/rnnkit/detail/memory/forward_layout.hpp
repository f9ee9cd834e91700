// What lies where in the workspace of the forward pass.
#pragma once

#include <algorithm>

#include "rnnkit/detail/memory/packed_weights.hpp"
#include "rnnkit/detail/memory/reserve_layout.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct ForwardLayout {
  /// Pass::kBackward stands for the steps that backward recomputes.
  ForwardLayout(const Model& model, const Batch& batch, Pass pass, Carver& carver)
      : chunks(pieces_of_about(kForwardChunkRows, batch)),
        spans(spans_of(model, batch, pass)),
        schedule(batch, carver) {
    const Index sequences = batch.batch_size;
    const Index directions = model.directions;
    const Index sums_width = sums_stride<T>(model.cell.gates, model.hidden_size);
    const Index unit_stride = scratch_stride<T>(model.hidden_size);
    const Index lane_size =
        pass == Pass::kPrepacked ? 0 : PackedLane<T>(model, model.max_input_size(), nullptr).size();

    weights = carver.matrices<T>(directions, 1, lane_size);
    h = carver.matrices<T>(model.lanes(), sequences, scratch_stride<T>(model.output_size));
    const bool two_stages = model.has_inner();
    c = carver.matrices<T>(model.cell.has_c() || two_stages ? model.lanes() : 0, sequences,
                           unit_stride);
    inner = carver.matrices<T>(two_stages ? directions : 0, chunks.max_rows, unit_stride);
    new_h = carver.matrices<T>(directions, chunks.max_rows, h.first.stride);
    x = carver.matrices<T>(directions, chunks.max_rows, scratch_stride<T>(model.max_input_size()));
    input_sums = carver.matrices<T>(directions, chunks.max_rows, sums_width);
    stage_sums = carver.matrices<T>(directions, sequences,
                                    std::max(sums_width, sums_stride<T>(1, model.output_size)));
    if (model.layers > 1 && home_of_lower_h(model, batch, pass) == LowerH::kInWorkspace) {
      const Index layers = std::min<Index>(model.layers - 1, 2);
      lower_h = {batch, layers * directions, {spans.max_rows, model.output_size}, carver};
    }
  }

  /// Each range of slots has its own part of a buffer for a chunk's rows.
  Matrix<T> rows_for(Matrix<T> buffer, Range slots) const {
    return buffer.from(slots.begin * chunks.steps);
  }

  Pieces chunks;
  Pieces spans;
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

  StepRows<T> lower_h;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
