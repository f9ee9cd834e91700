// Moving rows between the caller's tensors and dense matrices. The drivers leave layouts, strides
// and what a direction means to this file.
#pragma once

#include <cstdint>

#include "rnnkit/batch.hpp"
#include "rnnkit/detail/kernels/kernel_table.hpp"
#include "rnnkit/detail/rows/schedule.hpp"
#include "rnnkit/tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// How a tensor numbers its rows.
enum class RowOrder : std::uint8_t {
  kBySequence,  ///< By time and sequence.
  kPacked,      ///< One after another, all batch_stride apart.
  kBySlot,      ///< By time and slot: our own tensors.
};

/// A [T, N, F] tensor as one lane walks through it. It may be absent.
template <class T>
struct Track {
  T* data;
  Index step_stride;
  Index batch_stride;
  Index first_time;  ///< The tensor holds no earlier row.
  RowOrder order;
  bool reversed;  ///< The lane's first step is each sequence's last row.

  Track from_column(Index column) const {
    return {data ? data + column : nullptr, step_stride, batch_stride, first_time, order, reversed};
  }

  template <class U, class = std::enable_if_t<std::is_same_v<U, const T>>>
  operator Track<U>() const {
    return {data, step_stride, batch_stride, first_time, order, reversed};
  }
};

template <class T>
class Rows : public Schedule {
 public:
  using Move = typename KernelTable<T>::Move;

  Rows(const Batch& batch, const ScheduleLayout& layout, const KernelTable<T>& kernels)
      : Schedule(batch, layout), batch_(batch), kernels_(kernels) {}

  Index time(Index step, Index slot, bool reversed) const {
    return reversed ? length(slot) - 1 - step : step;
  }

  /// One of the caller's tensors, whose rows have `width` features if it is dense.
  template <class U>
  Track<U> track(const Sequence<U>& view, Index width, bool reversed) const {
    const RowOrder order =
        batch_.layout == Layout::kPacked ? RowOrder::kPacked : RowOrder::kBySequence;
    if (view.strided) return {view.data, view.step_stride, view.batch_stride, 0, order, reversed};
    if (batch_.layout == Layout::kBatchMajor) {
      return {view.data, width, batch_.seq_length * width, 0, order, reversed};
    }
    return {view.data, slots() * width, width, 0, order, reversed};
  }

  /// Copies the first `width` features of a patch's rows. An absent track gives zeros.
  void gather(const Track<const T>& from, const Chunk& patch, Index width, Matrix<T> to) const {
    if (!from.data) return kernels_.copy({}, to, {patch.steps.size() * patch.slots.size(), width});
    for_each_line(from, patch, to, [&](Matrix<const T> theirs, Matrix<T> ours, Index count) {
      kernels_.copy(theirs, ours, {count, width});
    });
  }

  /// The other way, by `move`. An absent track is skipped.
  void scatter(Move move, Matrix<const T> from, const Track<T>& to, const Chunk& patch,
               Index width) const {
    if (!to.data) return;
    for_each_line(to, patch, from, [&](Matrix<T> theirs, Matrix<const T> ours, Index count) {
      move(ours, theirs, {count, width});
    });
  }

  /// Zeroes the rows past each sequence's length in one of the caller's tensors.
  void zero_padding(const Track<T>& to, Range some, Index width) const {
    if (!batch_.lengths || !to.data || to.order == RowOrder::kPacked) return;
    for (Index slot = some.begin; slot < some.end; ++slot) {
      const Matrix<T> times = {to.data + sequence(slot) * to.batch_stride, to.step_stride};
      const Index padding = batch_.seq_length - length(slot);
      if (padding > 0) kernels_.copy({}, times.from(length(slot)), {padding, width});
    }
  }

  /// One lane of one of the caller's states, by sequence.
  template <class U>
  Matrix<U> lane_of(const State<U>& view, Index lane, Index width) const {
    if (!view.strided) return Matrix<U>{view.data, width}.from(lane * slots());
    return Matrix<U>{view.data, view.batch_stride}.from(0, lane * view.layer_stride);
  }

  /// From rows by sequence to rows by slot. An absent state gives zeros.
  void load_state(Matrix<const T> from, Matrix<T> to, const StatePart& part) const {
    const Range units = part.units;
    for_each_run(part.slots, [&](Range run) {
      kernels_.copy(from.from(sequence(run.begin), units.begin), to.from(run.begin, units.begin),
                    {run.size(), units.size()});
    });
  }

  /// The other way, by `move`. An absent state is skipped.
  void store_state(Move move, Matrix<const T> from, Matrix<T> to, const StatePart& part) const {
    if (!to.data) return;
    const Range units = part.units;
    for_each_run(part.slots, [&](Range run) {
      move(from.from(run.begin, units.begin), to.from(sequence(run.begin), units.begin),
           {run.size(), units.size()});
    });
  }

  bool has_resets() const { return batch_.resets != nullptr; }

  /// Whether a reset cuts the slot's sequence just before this step.
  bool is_cut(Index step, Index slot, bool reversed) const {
    if (!has_resets() || step >= length(slot) || (reversed && step == 0)) return false;
    // The flag is on the later of the two times.
    const auto flags = track<const std::uint8_t>(batch_.resets, 1, reversed);
    return *rows_of(flags, reversed ? step - 1 : step, slot).data != 0;
  }

  /// The steps from `first` on, below `limit`, between which no sequence ends or is cut.
  Range stretch(Index first, Index limit) const {
    const Range every = {0, slots()};
    Range steps = {first, next_end(every, first, limit)};
    for (Index step = first + 1; has_resets() && step < steps.end; ++step) {
      for (Index slot = 0; slot < slots(); ++slot) {
        if (is_cut(step, slot, false) || is_cut(step, slot, true)) return {first, step};
      }
    }
    return steps;
  }

 private:
  /// Cuts a patch into as few lines of evenly spaced rows as it can, along steps or along slots.
  /// Calls work(a line in the track, the same in the patch's dense rows, its length).
  template <class U, class V, class Work>
  void for_each_line(const Track<U>& track, const Chunk& patch, Matrix<V> dense,
                     const Work& work) const {
    const Range times = patch.steps;
    const Index width = patch.slots.size();
    for_each_run(patch.slots, [&](Range run) {
      const Matrix<V> ours = dense.from(run.begin - patch.slots.begin);
      const bool along_steps = run.size() < times.size() && track.order != RowOrder::kPacked;
      const Index step_stride = track.reversed ? -track.step_stride : track.step_stride;
      for (Index line = 0; line < (along_steps ? run.size() : times.size()); ++line) {
        if (along_steps) {
          work({rows_of(track, times.begin, run.begin + line).data, step_stride},
               {ours.row(line), width * ours.stride}, times.size());
        } else {
          work(rows_of(track, times.begin + line, run.begin), ours.from(line * width), run.size());
        }
      }
    });
  }

  template <class U>
  Matrix<U> rows_of(const Track<U>& track, Index step, Index slot) const {
    const Index row_time = time(step, slot, track.reversed);
    const Matrix<U> rows = {track.data, track.batch_stride};
    if (track.order == RowOrder::kPacked) return rows.from(first_row(all(), row_time) + slot);
    return rows.from(track.order == RowOrder::kBySlot ? slot : sequence(slot),
                     (row_time - track.first_time) * track.step_stride);
  }

  const Batch& batch_;
  const KernelTable<T>& kernels_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
