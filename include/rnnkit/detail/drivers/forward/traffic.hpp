// The forward pass's traffic: states and rows into the workspace, and out again.
// Each public function is one slice's part of a phase.
#pragma once

#include "rnnkit/detail/drivers/forward/arguments.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class ForwardRows {
 public:
  ForwardRows(const Job<T>& job, const ForwardArguments<T>& call)
      : job_(job), call_(call), work_(call.workspace) {}

  void begin_span(const Lane& lane, const Slice& slice) const {
    const Recording<T>& recording = call_.recording;
    const Matrix<T> h = work_.h[lane.index];
    const Matrix<T> c = work_.c[lane.index];
    if (const Checkpoints<T>* const saved = recording.resume_from) {
      copy_state(saved->h(lane.index, lane.span), h, slice.slots, slice.outputs);
      copy_state(saved->c(lane.index, lane.span), c, slice.slots, slice.units);
    } else if (lane.span.begin == 0) {
      load_state(lane, slice);
    }
    if (const Checkpoints<T>* const saved = recording.save_to) {
      copy_state(h, saved->h(lane.index, lane.span), slice.slots, slice.outputs);
      copy_state(c, saved->c(lane.index, lane.span), slice.slots, slice.units);
    }
  }

  void store_state(const Lane& lane, const Slice& slice) const {
    const auto copy = job_.kernels.copy;
    const auto hy = job_.rows.lane_of(call_.outputs.hy, lane.index, job_.model.output_size);
    job_.rows.store_state(copy, work_.h[lane.index], hy, slice.slots, slice.outputs);
    if (job_.model.cell.has_c()) {
      const auto cy = job_.rows.lane_of(call_.outputs.cy, lane.index, job_.model.hidden_size);
      job_.rows.store_state(copy, work_.c[lane.index], cy, slice.slots, slice.units);
    }
    if (is_last(lane))
      job_.rows.zero_padding(y_track(lane, slice), slice.slots, slice.outputs.size());
  }

  /// Brings the layer's input for these steps into dense rows.
  void gather(const Lane& lane, const Slice& slice, Range steps) const {
    const Chunk chunk = {steps, slice.slots};
    const Matrix<T> x = work_.rows_for(work_.x[lane.direction], slice.slots);
    const Range share = slice.of_units.of(job_.rows.count(chunk));
    job_.rows.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      job_.gather_input({call_.inputs.x, call_.lower_h}, lane, patch, x.from(row));
    });
  }

  /// Hands a stretch's h to the layer above, the tape or the caller, and keeps the last.
  void emit(const Lane& lane, const Slice& slice, const Window& window) const {
    const auto copy = job_.kernels.copy;
    const Chunk patch = {window.stretch, job_.rows.live(slice.slots, window.stretch.begin)};
    const Index row = job_.rows.first_row({window.chunk, slice.slots}, patch.steps.begin);
    const Range outputs = slice.outputs;
    const Matrix<const T> h =
        work_.rows_for(work_.new_h[lane.direction], slice.slots).from(row, outputs.begin);
    if (is_last(lane)) job_.rows.scatter(copy, h, y_track(lane, slice), patch, outputs.size());
    const Tape<T>* const tape = call_.recording.tape;
    if (tape || !is_last(lane)) {
      const Track<T> kept = (tape ? tape->h : call_.lower_h).track(lane.index, lane.span);
      job_.rows.scatter(copy, h, kept.from_column(outputs.begin), patch, outputs.size());
    }
    if (tape && job_.model.has_inner()) {
      const Range units = slice.units;
      const Matrix<const T> inner =
          work_.rows_for(work_.inner[lane.direction], slice.slots).from(row, units.begin);
      const Track<T> kept = tape->inner.track(lane.index, lane.span);
      job_.rows.scatter(copy, inner, kept.from_column(units.begin), patch, units.size());
    }
    copy(h.from((patch.steps.size() - 1) * patch.slots.size()),
         work_.h[lane.index].from(patch.slots.begin, outputs.begin),
         {patch.slots.size(), outputs.size()});
    cut_state(lane, slice, patch.steps.end);
  }

 private:
  void load_state(const Lane& lane, const Slice& slice) const {
    const auto hx = job_.rows.lane_of(call_.inputs.hx, lane.index, job_.model.output_size);
    job_.rows.load_state(hx, work_.h[lane.index], slice.slots, slice.outputs);
    if (job_.model.cell.has_c()) {
      const auto cx = job_.rows.lane_of(call_.inputs.cx, lane.index, job_.model.hidden_size);
      job_.rows.load_state(cx, work_.c[lane.index], slice.slots, slice.units);
    }
    cut_state(lane, slice, 0);
  }

  /// Unless either is absent.
  void copy_state(Matrix<const T> from, Matrix<T> to, Range slots, Range units) const {
    if (!from.data || !to.data) return;
    job_.kernels.copy(from.from(slots.begin, units.begin), to.from(slots.begin, units.begin),
                      {slots.size(), units.size()});
  }

  /// Starts from zero where a new episode does.
  void cut_state(const Lane& lane, const Slice& slice, Index step) const {
    if (!job_.rows.has_resets()) return;
    const Chunk patch = {{step, step + 1}, slice.slots};
    job_.cut(lane, patch, slice.outputs, work_.h[lane.index].from(slice.slots.begin));
    job_.cut(lane, patch, slice.units, work_.c[lane.index].from(slice.slots.begin));
  }

  bool is_last(const Lane& lane) const { return lane.layer == job_.model.layers - 1; }

  Track<T> y_track(const Lane& lane, const Slice& slice) const {
    return job_.output_track(call_.outputs.y, lane.direction).from_column(slice.outputs.begin);
  }

  const Job<T>& job_;
  const ForwardArguments<T>& call_;
  const ForwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
