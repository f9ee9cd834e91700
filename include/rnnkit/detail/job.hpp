// What the forward and the backward driver have in common.
#pragma once

#include "rnnkit/detail/partition.hpp"
#include "rnnkit/detail/rows.hpp"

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
struct Job {
  Job(const Model& stack, const Batch& batch, const Runtime& runtime, const KernelTable<T>& table)
      : model(stack),
        kernels(table),
        cell(table.cells[stack.cell.kernel]),
        rows(batch, table),
        partition(stack, rows.steps(), rows.slots(), runtime),
        executor(runtime.executor) {}

  /// One of the caller's tensors that feed the first layer.
  template <class U>
  Track<U> input_track(Sequence<U> x, Index direction) const {
    return rows.track(x, model.input_size(0), runs_backwards(direction));
  }

  /// One direction's half of one of the caller's tensors that leave the last layer.
  template <class U>
  Track<U> output_track(Sequence<U> y, Index direction) const {
    return rows.track(y, model.layer_width(), runs_backwards(direction))
        .from_column(direction * model.output_size);
  }

  /// One of our own tensors between layers. They are in the first direction's order of steps.
  Track<T> inner_track(Matrix<T> tensor, Index direction, Index first_step = 0) const {
    return {tensor.data, rows.slots() * tensor.stride, tensor.stride, direction == 1, first_step};
  }

  bool runs_backwards(Index direction) const {
    return direction == 1 || model.config.direction == Direction::kReverse;
  }

  const Model& model;
  const KernelTable<T>& kernels;
  const CellFunctions<T>& cell;
  Rows<T> rows;
  Partition<T> partition;
  Executor* executor;
};

/// A task's walk through the lanes of one layer that run at once.
template <class T>
class Sweep {
 public:
  Sweep(const Job<T>& job, Team& team, Index layer, Index first_direction)
      : job_(job), team_(team), layer_(layer), first_direction_(first_direction) {}

  /// Calls work(lane, slice) for every slice.
  template <class Work>
  RNNKIT_INLINE void phase(const Work& work) const {
    team_.phase([&](int index) {
      const Slice& slice = job_.partition[index];
      const Index direction = first_direction_ + slice.direction;
      work(Lane{layer_, direction, job_.model.lane(layer_, direction)}, slice);
    });
  }

  /// For phases in which a slice reads only what slices with the same sequences wrote.
  template <class Phases>
  RNNKIT_INLINE void by_sequences(const Phases& phases) const {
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
