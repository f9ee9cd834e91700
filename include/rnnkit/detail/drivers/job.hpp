// What the forward and the backward driver know of a call.
#pragma once

#include "rnnkit/detail/rows/dropout.hpp"
#include "rnnkit/detail/rows/rows.hpp"
#include "rnnkit/detail/rows/step_rows.hpp"
#include "rnnkit/detail/simd/dispatch.hpp"
#include "rnnkit/detail/threads/partition.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One direction of one layer, during one span of steps.
struct Lane {
  Index layer;
  Index direction;
  Index index;
  Range span;
};

/// What each layer reads.
template <class T>
struct LayerInputs {
  const Sequence<const T>& x;
  const StepRows<T>& lower_h;  ///< By lane.
};

/// Something for h and something for c, or for their gradients.
template <class Each>
struct StatePair {
  const Each& h;
  const Each& c;
};

template <class View>
bool wants(const Grad<View>& grad) {
  return grad.req != GradReq::kNull;
}

/// What every call has, once its config, batch and runtime are known to be valid.
struct Call {
  Pass pass;
  const Model& model;
  const Batch& batch;
  Workspace workspace;
  const Runtime& runtime;
};

/// A validated call: its shape, its kernels and its share-out. Every task reads the same one.
template <class T>
class Job {
 public:
  Job(const Call& call, const ScheduleLayout& schedule)
      : model(call.model),
        kernels(kernels_for<T>(call.runtime.isa)),
        rows(call.batch, schedule, kernels),
        partition(model, rows, call.runtime),
        dropout_(is_training(call.pass) && call.batch.dropout.rate > 0 ? &call.batch.dropout
                                                                       : nullptr) {
    if (!model.is_general) return;
    const KernelFloatMode mode;  // The options are rounded to T.
    for (Index direction = 0; direction < model.directions; ++direction) {
      options_[direction] = cell_options<T>(model.config, direction);
    }
  }

  const StageFunctions<T>& functions(const Stage& stage) const {
    const CellFunctions<T>& cell = kernels.cells[row_of(model.config.cell)];
    return (model.is_general ? cell.general : cell.plain)[stage.place];
  }

  const CellOptions<T>* options(const Lane& lane) const { return &options_[lane.direction]; }

  bool is_last(const Lane& lane) const { return lane.layer == model.layers - 1; }

  /// One of the caller's tensors that feed the first layer.
  template <class U>
  Track<U> input_track(const Sequence<U>& x, Index direction) const {
    return rows.track(x, model.input_size(0), runs_backwards(direction));
  }

  /// One direction's half of one of the caller's tensors that leave the last layer.
  template <class U>
  Track<U> output_track(const Sequence<U>& y, Index direction) const {
    const Index direction_stride =
        y.strided && y.direction_stride ? y.direction_stride : model.output_size;
    return rows.track(y, model.layer_width(), runs_backwards(direction))
        .from_column(direction * direction_stride);
  }

  typename KernelTable<T>::Move move_for(GradReq req) const {
    return req == GradReq::kAddTo ? kernels.add : kernels.copy;
  }

  /// From the caller's states to the lane's own.
  void load_state(const Lane& lane, const Slice& slice, StatePair<State<const T>> from,
                  StatePair<Matrices<T>> to) const {
    rows.load_state(rows.lane_of(from.h, lane.index, model.output_size), to.h[lane.index],
                    slice.h());
    if (!model.cell.has_c()) return;
    rows.load_state(rows.lane_of(from.c, lane.index, model.hidden_size), to.c[lane.index],
                    slice.c());
  }

  /// The other way, as each is requested.
  void store_state(const Lane& lane, const Slice& slice, StatePair<Matrices<T>> from,
                   StatePair<Grad<State<T>>> to) const {
    const auto store = [&](const Matrices<T>& ours, const Grad<State<T>>& theirs, Index width,
                           const StatePart& part) {
      if (!wants(theirs)) return;
      rows.store_state(move_for(theirs.req), ours[lane.index],
                       rows.lane_of(theirs.data, lane.index, width), part);
    };
    store(from.h, to.h, model.output_size, slice.h());
    if (model.cell.has_c()) store(from.c, to.c, model.hidden_size, slice.c());
  }

  /// Brings the lane's input for a patch into dense rows.
  void gather_input(const LayerInputs<T>& inputs, const Lane& lane, const Chunk& patch,
                    Matrix<T> to) const {
    if (lane.layer == 0) {
      return rows.gather(input_track(inputs.x, lane.direction), patch, model.input_size(0), to);
    }
    for (Index below = 0; below < model.directions; ++below) {
      const Track<T> h = inputs.lower_h.track(model.lane(lane.layer - 1, below), lane.span,
                                              below != lane.direction);
      rows.gather(h, patch, model.output_size, to.from(0, below * model.output_size));
    }
    drop(lane.layer - 1, lane, patch, {0, model.layer_width()}, to);
  }

  /// Applies the dropout on a layer's output to some units of a patch of `reader`.
  void drop(Index layer, const Lane& reader, const Chunk& patch, Range units,
            Matrix<T> values) const {
    if (!dropout_) return;
    const DropoutMask<T> mask(*dropout_, layer);
    for_each_row(patch, [&](Index step, Index slot, Index row) {
      const Index time = rows.time(step, slot, runs_backwards(reader.direction));
      mask.apply(rows.sequence(slot), time, units, values.row(row));
    });
  }

  /// Zeroes some units of a patch's rows, where their sequence is cut just before their step.
  void cut(const Lane& lane, const Chunk& patch, Range units, Matrix<T> values) const {
    if (!rows.has_resets()) return;
    for_each_row(patch, [&](Index step, Index slot, Index row) {
      if (!rows.is_cut(step, slot, runs_backwards(lane.direction))) return;
      kernels.copy({}, values.from(row, units.begin), {1, units.size()});
    });
  }

  /// Likewise for a state, or its gradient, before one step.
  void cut_state(const Lane& lane, Index step, const StatePart& part, Matrix<T> state) const {
    if (state.data)
      cut(lane, {{step, step + 1}, part.slots}, part.units, state.from(part.slots.begin));
  }

  const Model& model;
  const KernelTable<T>& kernels;
  const Rows<T> rows;
  const Partition<T> partition;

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

  const Dropout* dropout_;  ///< Null if there is none.
  CellOptions<T> options_[2];
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
