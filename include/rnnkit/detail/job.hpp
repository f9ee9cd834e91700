// What the forward and the backward driver have in common.
#pragma once

#include "rnnkit/detail/dropout.hpp"
#include "rnnkit/detail/partition.hpp"
#include "rnnkit/detail/rows.hpp"
#include "rnnkit/detail/simd/dispatch.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One direction of one layer.
struct Lane {
  Index layer;
  Index direction;
  Index index;
};

/// A validated call: its shape, its kernels and its share-out. Every task reads the same one.
template <class T>
class Job {
 public:
  Job(const Model& stack, const Batch& batch, const ScheduleLayout& schedule,
      const Runtime& runtime)
      : model(stack),
        kernels(kernels_for<T>(runtime.isa)),
        rows(batch, schedule, kernels),
        partition(stack, rows, runtime),
        executor(runtime.executor),
        dropout_(batch.dropout) {
    if (!model.is_general) return;
    const KernelFloatMode mode;  // The options are rounded to T.
    for (Index direction = 0; direction < model.directions; ++direction) {
      options_[direction] = cell_options<T>(model.config, direction);
    }
  }

  const CellOptions<T>* options(Lane lane) const { return &options_[lane.direction]; }

  /// One of the caller's tensors that feed the first layer.
  template <class U>
  Track<U> input_track(const Sequence<U>& x, Index direction) const {
    return rows.track(x, model.input_size(0), runs_backwards(direction));
  }

  /// One direction's half of one of the caller's tensors that leave the last layer.
  template <class U>
  Track<U> output_track(const Sequence<U>& y, Index direction) const {
    const Index direction_stride = y.direction_stride ? y.direction_stride : model.output_size;
    return rows.track(y, model.layer_width(), runs_backwards(direction))
        .from_column(direction * direction_stride);
  }

  /// One of our own tensors between layers. Its time is the first direction's step.
  Track<T> own_track(Matrix<T> tensor, Index direction, Index first_step = 0) const {
    return {tensor.data,       rows.slots() * tensor.stride,
            tensor.stride,     first_step,
            RowOrder::kBySlot, direction == 1};
  }

  /// Applies the dropout on a layer's output to some units of a patch of `reader`.
  void drop(Index layer, Lane reader, const Chunk& patch, Range units, Matrix<T> values) const {
    if (dropout_.rate == 0) return;
    const DropoutMask<T> mask(dropout_, layer);
    for_each_row(patch, [&](Index step, Index slot, Index row) {
      const Index time = rows.time(step, slot, runs_backwards(reader.direction));
      mask.apply(rows.sequence(slot), time, units, values.row(row));
    });
  }

  /// Zeroes some units of a patch's rows, where their sequence is cut just before their step.
  /// `values` may be absent.
  void cut(Lane lane, const Chunk& patch, Range units, Matrix<T> values) const {
    if (!rows.has_resets() || !values.data) return;
    for_each_row(patch, [&](Index step, Index slot, Index row) {
      if (!rows.is_cut(step, slot, runs_backwards(lane.direction))) return;
      kernels.copy({}, values.from(row, units.begin), {1, units.size()});
    });
  }

  const Model& model;
  const KernelTable<T>& kernels;
  const Rows<T> rows;
  const Partition<T> partition;
  Executor* const executor;

 private:
  template <class Work>
  RNNKIT_NOINLINE static void for_each_row(const Chunk& patch, const Work& work) {
    Index row = 0;
    for (Index step = patch.steps.begin; step < patch.steps.end; ++step) {
      for (Index slot = patch.slots.begin; slot < patch.slots.end; ++slot) work(step, slot, row++);
    }
  }

  bool runs_backwards(Index direction) const {
    return direction == 1 || model.config.direction == Direction::kReverse;
  }

  const Dropout& dropout_;
  CellOptions<T> options_[2];
};

/// A task's walk through the lanes of one layer that run at once.
template <class T>
class Sweep {
 public:
  Sweep(const Job<T>& job, Team& team, Index layer, Index first_direction)
      : job_(job), team_(team), layer_(layer), first_direction_(first_direction) {}

  /// Calls work(lane, slice) for every slice.
  template <class Work>
  void phase(const Work& work) const {
    team_.phase([&](int index) {
      const Slice& slice = job_.partition[index];
      const Index direction = first_direction_ + slice.direction;
      work(Lane{layer_, direction, job_.model.lane(layer_, direction)}, slice);
    });
  }

  /// For phases in which a slice reads only what slices with the same sequences wrote.
  template <class Phases>
  void by_sequences(const Phases& phases) const {
    team_.join_if(job_.partition.whole_rows(), phases);
  }

 private:
  const Job<T>& job_;
  Team& team_;
  Index layer_;
  Index first_direction_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
