// Moving a block's part of the caller's tensors to and from dense matrices. The drivers leave
// layouts, strides, lengths, resets and masks to this file.
#pragma once

#include "rnnkit/detail/scan/kernels.hpp"
#include "rnnkit/detail/scan/plan.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One of the caller's tensors, as a matrix for each sequence and head. The matrix's rows are the
/// steps, if the tensor has any. It may be absent.
template <class T>
struct ScanView {
  T* data = nullptr;
  ScanAxes axes;
  Index batch_stride = 0;  ///< 0 for packed rows, which count as the steps of one sequence.
  Index head_stride = 0;
  Index row_stride = 0;
  Index column_stride = 0;
  bool adds = false;
};

/// Some times of a sequence, of which only the first may have a reset.
struct Episode {
  Range times;
  bool is_reset;
  Index steps;  ///< How many of the times are not masked.
};

template <class T>
class ScanRows {
 public:
  /// Fills the tables at the start of the workspace.
  ScanRows(const ScanPlan<T>& plan, const ScanKernels<T>& kernels, void* workspace)
      : plan_(plan),
        batch_(plan.batch),
        kernels_(kernels),
        first_reserved_(static_cast<Index*>(workspace)),
        first_rows_(first_reserved_ + batch_.batch_size + 1) {
    first_reserved_[0] = 0;
    for (Index n = 0; n < batch_.batch_size; ++n)
      first_reserved_[n + 1] =
          first_reserved_[n] + plan.layout.reserve_rows(segments(n), length_of(batch_, n));
    if (batch_.layout != Layout::kPacked) return;
    for (Index t = 0, row = 0, live = batch_.batch_size; t < batch_.seq_length; ++t, row += live) {
      while (live > 0 && length_of(batch_, live - 1) <= t) --live;
      first_rows_[t] = row;
    }
  }

  Index segments(Index sequence) const {
    return ceil_div(length_of(batch_, sequence), plan_.layout.interval);
  }

  Range times_of(Index sequence, Index segment) const {
    const Index interval = plan_.layout.interval;
    return Range{0, length_of(batch_, sequence)}.block(segment * interval, interval);
  }

  /// A block's state at the start of a segment, and below it the segment's saved steps.
  Matrix<T> checkpoint(T* reserve, const ScanBlockId& id, Index segment) const {
    const ScanLayout<T>& layout = plan_.layout;
    const Range own = {first_reserved_[id.sequence], first_reserved_[id.sequence + 1]};
    const Index column = id.head * whole_lines<T>(plan_.spec.columns) + id.columns.begin;
    return Matrix<T>{reserve, whole_lines<T>(id.columns.size())}.from(
        layout.reserve_rows(segment, segment * layout.interval),
        own.begin * layout.all_columns + column * own.size());
  }

  Episode first_episode(Index sequence, Range times) const {
    Index end = batch_.resets ? times.begin + 1 : times.end;
    while (end < times.end && !is_reset(sequence, end)) ++end;
    return episode(sequence, {times.begin, end});
  }

  Episode last_episode(Index sequence, Range times) const {
    Index begin = batch_.resets ? times.end - 1 : times.begin;
    while (begin > times.begin && !is_reset(sequence, begin)) --begin;
    return episode(sequence, {begin, times.end});
  }

  template <class U>
  StridedMatrix<U> matrix(const ScanView<U>& view, const ScanBlockId& id) const {
    const Index head = view.axes.has('G') ? id.group : id.head;
    const Index column = view.axes.is_shared() ? 0 : id.columns.begin;
    return {view.data + (id.sequence * view.batch_stride + head * view.head_stride +
                         column * view.column_stride),
            view.row_stride, view.column_stride};
  }

  RNNKIT_INLINE void fill(const StridedMatrix<T>& to, Extent extent, T value = 0) const {
    copy({&value, 0, 0}, to, extent);
  }

  /// A block's part of a tensor, if a kernel can use it where it is: in evenly spaced rows of whole
  /// lines. Otherwise it is absent.
  template <class U>
  RNNKIT_INLINE Matrix<U> in_place(const ScanView<U>& view, const ScanBlockId& id,
                                   Range times = {}) const {
    if (!view.data || view.column_stride != 1 || (view.axes.has('T') && !is_even())) return {};
    if (plan_.spec.part_of(view.axes, 0, id.columns.size()).columns % kLine<T> != 0) return {};
    return {matrix(view, id).rows_from(times.begin).data, view.row_stride};
  }

  /// Copies a block's part of a tensor, or if that is absent the value that it stands for. A tensor
  /// without steps takes any episode.
  RNNKIT_INLINE void gather(const ScanView<const T>& from, const ScanBlockId& id,
                            const Episode& episode, Matrix<T> to, T absent = 0) const {
    const Extent part = plan_.spec.part_of(from.axes, episode.steps, id.columns.size());
    const Index padding = to.stride > 1 ? whole_lines<T>(part.columns) - part.columns : 0;
    if (padding > 0) fill(to.from(0, part.columns), {part.rows, padding});
    if (!from.data) return fill(to, part, absent);
    const StridedMatrix<const T> all = matrix(from, id);
    if (!from.axes.has('T')) return kernels_.copy(all, to, part);
    for_each_run(id.sequence, episode.times, all, [&](const auto& some, Range steps) {
      copy(some, to.from(steps.begin), {steps.size(), part.columns});
    });
  }

  /// Writes or adds a block's part of a tensor, unless the tensor is absent. Of the blocks that
  /// share a part, all but the first add.
  void scatter(Matrix<const T> from, const ScanBlockId& id, Range times, const ScanView<T>& to,
               bool is_first = true) const {
    if (!to.data) return;
    const Extent part = plan_.spec.part_of(to.axes, 0, id.columns.size());
    const auto move = to.adds || !is_first ? kernels_.add : kernels_.copy;
    if (!to.axes.has('T')) return move(from, matrix(to, id), part);
    for_each_run(id.sequence, times, matrix(to, id), [&](const auto& some, Range steps) {
      move(from.from(steps.begin), some, {steps.size(), part.columns});
    });
  }

  /// Queues a block's part of a tensor with steps, as if its rows were evenly spaced.
  template <class U>
  void queue_prefetch(const ScanView<U>& view, const ScanBlockId& id, Range times,
                      Prefetcher& prefetcher) const {
    if (!view.data || !view.axes.has('T') || times.size() < 2) return;
    constexpr Index kBytes = sizeof(T);
    const Index first = row_of(id.sequence, times.begin);
    const auto [data, down, across] =
        matrix(view, id).rows_from(first, row_of(id.sequence, times.begin + 1) - first);
    const Extent part = plan_.spec.part_of(view.axes, times.size(), id.columns.size());
    if (down == 1) {
      prefetcher.add({data, across * kBytes, part.columns, part.rows * kBytes});
    } else if (across == 1 || part.columns == 1) {
      prefetcher.add({data, down * kBytes, part.rows, part.columns * kBytes});
    }
  }

  /// Zeroes the padding in a block's part of a tensor with steps, unless it is absent or added to.
  void zero_padding(const ScanView<T>& to, const ScanBlockId& id) const {
    if (!to.data || to.adds || batch_.layout == Layout::kPacked) return;
    const Index length = length_of(batch_, id.sequence);
    const auto zero = [&](Range times) {
      fill(matrix(to, id).rows_from(times.begin),
           plan_.spec.part_of(to.axes, times.size(), id.columns.size()));
    };
    for (Index t = 0; t < length && batch_.mask; ++t) {
      if (is_masked(batch_, t, id.sequence)) zero({t, t + 1});
    }
    if (length < batch_.seq_length) zero({length, batch_.seq_length});
  }

 private:
  /// A call of one step copies many single values.
  RNNKIT_INLINE void copy(const StridedMatrix<const T>& from, const StridedMatrix<T>& to,
                          Extent extent) const {
    if (extent.rows != 1 || extent.columns != 1) return kernels_.copy(from, to, extent);
    *to.data = *from.data;
  }

  bool is_even() const { return !batch_.mask && batch_.layout != Layout::kPacked; }

  /// A step's row in a ScanView's matrix.
  Index row_of(Index sequence, Index time) const {
    return batch_.layout == Layout::kPacked ? first_rows_[time] + sequence : time;
  }

  bool is_reset(Index sequence, Index time) const {
    const bool is_packed = batch_.layout == Layout::kPacked;
    return batch_.resets && !is_masked(batch_, time, sequence) &&
           batch_.resets[is_packed ? row_of(sequence, time) : padded_row(batch_, time, sequence)];
  }

  Episode episode(Index sequence, Range times) const {
    return {times, is_reset(sequence, times.begin), unmasked_steps(batch_, sequence, times)};
  }

  /// Calls visit(matrix, steps) for each run of evenly spaced rows that are not masked. Steps are
  /// counted from the first such row.
  template <class U, class Visit>
  RNNKIT_INLINE void for_each_run(Index sequence, Range times, const StridedMatrix<U>& all,
                                  const Visit& visit) const {
    if (is_even()) return visit(all.rows_from(times.begin), Range{0, times.size()});
    for (Index t = times.begin, step = 0, end = 0; t < times.end; t = end) {
      end = t + 1;
      if (is_masked(batch_, t, sequence)) continue;
      const Index first = row_of(sequence, t);
      const Index gap = t + 1 < times.end ? row_of(sequence, t + 1) - first : 0;
      while (end < times.end && !is_masked(batch_, end, sequence) &&
             row_of(sequence, end) == first + (end - t) * gap)
        ++end;
      visit(all.rows_from(first, gap), Range{step, step + end - t});
      step += end - t;
    }
  }

  const ScanPlan<T>& plan_;
  const Batch& batch_;
  const ScanKernels<T>& kernels_;
  Index* first_reserved_;  ///< The reserve_rows() before each sequence, and then of all.
  Index* first_rows_;      ///< Of each step, if the rows are packed.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
