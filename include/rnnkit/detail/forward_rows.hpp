// The forward pass's traffic: states and rows into the workspace, and out again.
// Each public function is one slice's part of a phase.
#pragma once

#include "rnnkit/detail/forward_job.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class ForwardRows {
 public:
  ForwardRows(const Job<T>& job, const ForwardArguments<T>& call)
      : job_(job), call_(call), work_(call.workspace) {}

  void load_state(Lane lane, const Slice& slice) const {
    const auto hx = job_.rows.lane_of(call_.inputs.hx, lane.index, job_.model.output_size);
    job_.rows.load_state(hx, work_.h[lane.index], slice.slots, slice.outputs);
    if (call_.reserve)
      job_.rows.load_state(hx, call_.reserve->hx[lane.index], slice.slots, slice.outputs);
    if (job_.model.cell.has_c) {
      const auto cx = job_.rows.lane_of(call_.inputs.cx, lane.index, job_.model.hidden_size);
      job_.rows.load_state(cx, work_.c[lane.index], slice.slots, slice.units);
    }
    cut_state(lane, slice, 0);
  }

  void store_state(Lane lane, const Slice& slice) const {
    const auto copy = job_.kernels.copy;
    const auto hy = job_.rows.lane_of(call_.outputs.hy, lane.index, job_.model.output_size);
    job_.rows.store_state(copy, work_.h[lane.index], hy, slice.slots, slice.outputs);
    if (job_.model.cell.has_c) {
      const auto cy = job_.rows.lane_of(call_.outputs.cy, lane.index, job_.model.hidden_size);
      job_.rows.store_state(copy, work_.c[lane.index], cy, slice.slots, slice.units);
    }
    if (is_last(lane))
      job_.rows.zero_padding(y_track(lane, slice), slice.slots, slice.outputs.size());
  }

  /// Brings the layer's input for these steps into dense rows.
  void gather(Lane lane, const Slice& slice, Range span, Range steps) const {
    const Track<const T> input = lane.layer == 0
                                     ? job_.input_track(call_.inputs.x, lane.direction)
                                     : layer_output(lane.layer - 1, lane.direction, span);
    const Index width = job_.model.input_size(lane.layer);
    const Chunk chunk = {steps, slice.slots};
    const Matrix<T> x = work_.rows_for(work_.x[lane.direction], slice.slots);
    const Range share = slice.of_units.of(job_.rows.count(chunk));
    job_.rows.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      job_.rows.gather(input, patch, width, x.from(row));
      if (call_.reserve && lane.layer > 0)
        job_.drop(lane.layer - 1, lane, patch, {0, width}, x.from(row));
    });
  }

  /// Hands a stretch's h to the layer above, the reserve or the caller, and keeps the last.
  void emit(Lane lane, const Slice& slice, const Window& window) const {
    const auto copy = job_.kernels.copy;
    const Chunk patch = {window.stretch, job_.rows.live(slice.slots, window.stretch.begin)};
    const Index row = job_.rows.first_row({window.chunk, slice.slots}, patch.steps.begin);
    const Range outputs = slice.outputs;
    const Matrix<const T> h =
        work_.rows_for(work_.new_h[lane.direction], slice.slots).from(row, outputs.begin);
    if (is_last(lane)) job_.rows.scatter(copy, h, y_track(lane, slice), patch, outputs.size());
    if (!is_last(lane) || call_.reserve) {
      const Track<T> output = layer_output(lane.layer, lane.direction, window.span);
      job_.rows.scatter(copy, h,
                        output.from_column(lane.direction * job_.model.output_size + outputs.begin),
                        patch, outputs.size());
    }
    if (call_.reserve && job_.model.stage_count == 2) {
      const Track<T> inner = job_.own_track(call_.reserve->inner[lane.index], 0);
      job_.rows.scatter(
          copy,
          work_.rows_for(work_.inner[lane.direction], slice.slots).from(row, slice.units.begin),
          inner.from_column(slice.units.begin), patch, slice.units.size());
    }
    copy(h.from((patch.steps.size() - 1) * patch.slots.size()),
         work_.h[lane.index].from(patch.slots.begin, outputs.begin),
         {patch.slots.size(), outputs.size()});
    cut_state(lane, slice, patch.steps.end);
  }

 private:
  /// Starts from zero where a new episode does.
  void cut_state(Lane lane, const Slice& slice, Index step) const {
    if (!job_.rows.has_resets()) return;
    const Chunk patch = {{step, step + 1}, slice.slots};
    job_.cut(lane, patch, slice.outputs, work_.h[lane.index].from(slice.slots.begin));
    job_.cut(lane, patch, slice.units, work_.c[lane.index].from(slice.slots.begin));
  }

  bool is_last(Lane lane) const { return lane.layer == job_.model.layers - 1; }

  Track<T> y_track(Lane lane, const Slice& slice) const {
    return job_.output_track(call_.outputs.y, lane.direction).from_column(slice.outputs.begin);
  }

  Track<T> layer_output(Index layer, Index direction, Range span) const {
    if (call_.reserve) return job_.own_track(call_.reserve->outputs[layer], direction);
    return job_.own_track(work_.outputs[layer & 1], direction, span.begin);
  }

  const Job<T>& job_;
  const ForwardArguments<T>& call_;
  const ForwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
