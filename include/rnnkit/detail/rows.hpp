// Which rows a step has, and how they move between the caller's tensors and dense matrices.
//
// The drivers count steps in the order in which a lane takes them and never see a direction: for a
// reverse lane, step 0 is the last time. They know a sequence by its slot.
#pragma once

#include <algorithm>

#include "rnnkit/batch.hpp"
#include "rnnkit/detail/kernel_table.hpp"
#include "rnnkit/tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A [T, N, F] tensor as one lane walks through it. It may be absent.
template <class T>
struct Track {
  T* data;
  Index step_stride;
  Index batch_stride;
  bool reversed;     ///< The lane's first step is each sequence's last row.
  Index first_step;  ///< The tensor holds no earlier step.

  Track from_column(Index column) const {
    return {data ? data + column : nullptr, step_stride, batch_stride, reversed, first_step};
  }

  template <class U, class = std::enable_if_t<std::is_same_v<U, const T>>>
  operator Track<U>() const {
    return {data, step_stride, batch_stride, reversed, first_step};
  }
};

/// Some steps of some sequences. Its rows are numbered from 0, step by step.
struct Chunk {
  Range steps;
  Range slots;
};

template <class T>
class Rows {
 public:
  using Move = typename KernelTable<T>::Move;

  Rows(const Batch& batch, const KernelTable<T>& kernels) : batch_(batch), kernels_(kernels) {}

  /// The steps that any sequence has.
  Index steps() const { return batch_.batch_size > 0 ? batch_.seq_length : 0; }
  Index slots() const { return batch_.batch_size; }

  /// The number, in the chunk, of the first row of `step`.
  Index first_row(const Chunk& chunk, Index step) const {
    return (step - chunk.steps.begin) * chunk.slots.size();
  }
  Index count(const Chunk& chunk) const { return first_row(chunk, chunk.steps.end); }

  /// Calls work(step, slots, first row) for each step's part of some of the chunk's rows.
  template <class Work>
  void for_each_step(const Chunk& chunk, Range rows, const Work& work) const {
    Index row = 0;
    for (Index step = chunk.steps.begin; step < chunk.steps.end && row < rows.end; ++step) {
      const Range all = chunk.slots;
      const Range part = {std::max<Index>(rows.begin - row, 0),
                          std::min(rows.end - row, all.size())};
      if (!part.empty()) {
        work(step, Range{all.begin + part.begin, all.begin + part.end}, row + part.begin);
      }
      row += all.size();
    }
  }

  /// One of the caller's tensors, whose rows have `width` features.
  template <class U>
  Track<U> track(Sequence<U> sequence, Index width, bool reversed) const {
    return {sequence.data, batch_.batch_size * width, width, reversed, 0};
  }

  /// Copies the first `width` features of one step's rows. An absent track gives zeros.
  void gather(const Track<const T>& from, Index step, Range slots, Index width,
              Matrix<T> to) const {
    kernels_.copy(rows_of(from, step, slots.begin), to, {slots.size(), width});
  }

  /// The other way, by `move`. An absent track is skipped.
  void scatter(Move move, Matrix<const T> from, const Track<T>& to, Index step, Range slots,
               Index width) const {
    if (to.data) move(from, rows_of(to, step, slots.begin), {slots.size(), width});
  }

  /// One lane of one of the caller's states, by sequence.
  template <class U>
  Matrix<U> lane_of(State<U> state, Index lane, Index width) const {
    return Matrix<U>{state.data, width}.from(lane * batch_.batch_size);
  }

  /// From rows by sequence to rows by slot. An absent state gives zeros.
  void load_state(Matrix<const T> from, Matrix<T> to, Range slots, Range units) const {
    kernels_.copy(from.from(slots.begin, units.begin), to.from(slots.begin, units.begin),
                  {slots.size(), units.size()});
  }

  /// The other way, by `move`. An absent state is skipped.
  void store_state(Move move, Matrix<const T> from, Matrix<T> to, Range slots, Range units) const {
    if (!to.data) return;
    move(from.from(slots.begin, units.begin), to.from(slots.begin, units.begin),
         {slots.size(), units.size()});
  }

 private:
  template <class U>
  Matrix<U> rows_of(const Track<U>& track, Index step, Index slot) const {
    if (!track.data) return {};
    const Index time = track.reversed ? batch_.seq_length - 1 - step : step - track.first_step;
    return {track.data + time * track.step_stride + slot * track.batch_stride, track.batch_stride};
  }

  const Batch& batch_;
  const KernelTable<T>& kernels_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
