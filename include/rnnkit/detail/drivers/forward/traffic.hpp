// The forward pass's traffic: states and rows into the workspace, and out again.
// Each public function is one slice's part of a phase.
#pragma once

#include "rnnkit/detail/drivers/forward/arguments.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class ForwardTraffic {
 public:
  ForwardTraffic(const Job<T>& job, const ForwardArguments<T>& given)
      : job_(job), given_(given), work_(given.workspace) {}

  /// Takes up the state from which the span starts, and records it.
  void begin_span(const Lane& lane, const Slice& slice) const {
    const Matrix<T> h = work_.h[lane.index];
    const Matrix<T> c = work_.c[lane.index];
    if (const Checkpoints<T>* const saved = given_.recording.resume_from) {
      copy_state(saved->h(lane.index, lane.span), h, slice.h());
      copy_state(saved->c(lane.index, lane.span), c, slice.c());
    } else if (lane.span.begin == 0) {
      job_.load_state(lane, slice, {given_.inputs.hx, given_.inputs.cx}, {work_.h, work_.c});
      cut_state(lane, slice, 0);
    }
    if (const Checkpoints<T>* const saved = given_.recording.save_to) {
      copy_state(h, saved->h(lane.index, lane.span), slice.h());
      copy_state(c, saved->c(lane.index, lane.span), slice.c());
    }
  }

  /// Brings the layer's input for a chunk's steps into dense rows.
  void gather(const Lane& lane, const Slice& slice, Range steps) const {
    const Chunk chunk = {steps, slice.slots};
    const Matrix<T> x = work_.rows_for(work_.x[lane.direction], slice.slots);
    const Range share = slice.of_units.of(job_.rows.count(chunk));
    job_.rows.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      job_.gather_input({given_.inputs.x, given_.lower_h}, lane, patch, x.from(row));
    });
  }

  /// Hands a stretch's h to the layer above, the tape or the caller, and keeps the last.
  void emit(const Lane& lane, const Slice& slice, Range chunk, Range stretch) const {
    const Chunk patch = {stretch, job_.rows.live(slice.slots, stretch.begin)};
    const Index row = job_.rows.first_row({chunk, slice.slots}, stretch.begin);
    const auto rows_of = [&](const Matrices<T>& buffers) {
      return work_.rows_for(buffers[lane.direction], slice.slots).from(row);
    };
    const auto hand_over = [&](Matrix<const T> from, const Track<T>& to, Range units) {
      job_.rows.scatter(job_.kernels.copy, from.from(0, units.begin), to.from_column(units.begin),
                        patch, units.size());
    };

    const Matrix<const T> h = rows_of(work_.new_h);
    if (job_.is_last(lane)) hand_over(h, y_track(lane), slice.outputs);
    if (const Tape<T>* const tape = given_.recording.tape) {
      hand_over(h, tape->h.track(lane.index, lane.span), slice.outputs);
      if (job_.model.has_inner())
        hand_over(rows_of(work_.inner), tape->inner.track(lane.index, lane.span), slice.units);
    } else if (!job_.is_last(lane)) {
      hand_over(h, given_.lower_h.track(lane.index, lane.span), slice.outputs);
    }
    const Range live = patch.slots;
    job_.kernels.copy(h.from((stretch.size() - 1) * live.size(), slice.outputs.begin),
                      work_.h[lane.index].from(live.begin, slice.outputs.begin),
                      {live.size(), slice.outputs.size()});
    cut_state(lane, slice, stretch.end);
  }

  /// Stores hy and cy, and zeroes the padding of y.
  void store_state(const Lane& lane, const Slice& slice) const {
    const Outputs<T>& outputs = given_.outputs;
    job_.store_state(lane, slice, {work_.h, work_.c},
                     {{outputs.hy, GradReq::kWrite}, {outputs.cy, GradReq::kWrite}});
    if (job_.is_last(lane)) {
      job_.rows.zero_padding(y_track(lane).from_column(slice.outputs.begin), slice.slots,
                             slice.outputs.size());
    }
  }

 private:
  /// Unless either is absent.
  void copy_state(Matrix<const T> from, Matrix<T> to, const StatePart& part) const {
    if (!from.data || !to.data) return;
    const auto [slots, units] = part;
    job_.kernels.copy(from.from(slots.begin, units.begin), to.from(slots.begin, units.begin),
                      {slots.size(), units.size()});
  }

  /// Starts from zero where a new episode does.
  void cut_state(const Lane& lane, const Slice& slice, Index step) const {
    if (!job_.rows.has_resets()) return;
    job_.cut_state(lane, step, slice.h(), work_.h[lane.index]);
    job_.cut_state(lane, step, slice.c(), work_.c[lane.index]);
  }

  Track<T> y_track(const Lane& lane) const {
    return job_.output_track(given_.outputs.y, lane.direction);
  }

  const Job<T>& job_;
  const ForwardArguments<T>& given_;
  const ForwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
