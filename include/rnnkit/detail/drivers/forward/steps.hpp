// The forward pass's arithmetic, all within the workspace.
// Each public function is one slice's part of a phase.
#pragma once

#include "rnnkit/detail/drivers/forward/arguments.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class ForwardSteps {
 public:
  ForwardSteps(const Job<T>& job, const ForwardArguments<T>& call)
      : job_(job),
        call_(call),
        work_(call.workspace),
        multiply_(call.weights.prepacked ? call.weights.multiply : job.kernels.multiply) {}

  void pack(const Lane& lane, const Slice& slice) const {
    const auto tensors = tensors_of(job_.model, *call_.weights.params, lane.layer, lane.direction);
    weights(lane).pack(job_.kernels, tensors, slice.of_lane);
  }

  void sum_inputs(const Lane& lane, const Slice& slice, Range steps) const {
    const Matrix<T> sums = work_.rows_for(work_.input_sums[lane.direction], slice.slots);
    multiply_(weights(lane).input.product(
        job_.rows.count({steps, slice.slots}), work_.rows_for(work_.x[lane.direction], slice.slots),
        slice.units, sums.from(0, slice.units.begin * job_.model.cell.gates)));
  }

  /// One stage of some steps.
  void run_stage(const Lane& lane, const Slice& slice, const Window& window, Range steps,
                 Index index) const {
    const Stage& stage = job_.model.stages[index];
    const PackedLane<T> packed = weights(lane);
    const Range live = job_.rows.live(slice.slots, steps.begin);
    const Range units = slice.units_of(stage);
    const Index first_row = job_.rows.first_row({window.chunk, slice.slots}, steps.begin);
    const Matrix<T> sums =
        work_.stage_sums[lane.direction].from(live.begin, units.begin * stage.gates);
    const Tape<T>* const tape = call_.recording.tape;
    const Matrix<T> saved = tape ? tape->saved.at(lane.index, lane.span, steps.begin) : Matrix<T>{};

    for_each_piece(live, kForwardChunkRows, [&](Range slots) {
      const auto rows_in = [&](const Matrices<T>& buffers) {
        return work_.rows_for(buffers[lane.direction], slice.slots)
            .from(first_row + slots.begin - live.begin);
      };
      const Matrix<T> inner = rows_in(work_.inner);
      const Matrix<T> new_h = rows_in(work_.new_h);
      const Matrix<T> old_h = steps.begin == window.stretch.begin
                                  ? work_.h[lane.index].from(slots.begin)
                                  : new_h.from(-live.size());
      const PackedGates<T> gates = packed.stage(index);
      Product<T> product = gates.product(slots.size(), index == 0 ? old_h : inner, units, sums);
      ForwardPointwise<T> cell = {
          {slots.size(), units, stage.units, job_.options(lane), packed.peephole(), old_h},
          rows_in(work_.input_sums),
          sums,
          job_.model.cell.gates,
          stage.gates,
          index + 1 < job_.model.stage_count ? inner : new_h,
          work_.c[lane.index].from(slots.begin),
          saved.from(slots.begin)};

      for (Index step = steps.begin; step < steps.end; ++step) {
        if (step > steps.begin) move_on(product, cell, live.size());
        take_step(stage, gates, product, cell, step);
      }
    });
  }

 private:
  /// A group of units has at most this many bytes of sums, which stay in L1,
  static constexpr Index kGroupSumBytes = 16 << 10;
  /// and about this many of weights. Every other step takes the groups in reverse, and so starts
  /// with those that are still in L2.
  static constexpr Index kGroupWeightBytes = 64 << 10;

  /// The fewest units worth a product of their own.
  static Index least_group(const PackedGates<T>& gates, Index rows) {
    constexpr Index kToRepayQuantising = 256;
    constexpr Index kLinesOfSumsToHideLatency = 4;
    if (gates.precision == Precision::kInt8) return kToRepayQuantising;
    return ceil_div(kLinesOfSumsToHideLatency, rows * gates.gates) * kPanelWidth<T>;
  }

  RNNKIT_INLINE void take_step(const Stage& stage, const PackedGates<T>& gates,
                               const Product<T>& product, const ForwardPointwise<T>& cell,
                               Index step) const {
    const auto apply_cell = job_.functions(stage).forward;
    const Index load =
        std::max(cell.rows * (kGroupWeightBytes / kGroupSumBytes), gates.lines()) * stage.gates;
    const Index unit_bytes = load * Index{sizeof(T)};
    if (unit_bytes * cell.units.size() <= kGroupWeightBytes) {
      multiply_(product);
      return apply_cell(cell);
    }
    const Index group =
        std::max(kGroupWeightBytes / unit_bytes & -kPanelWidth<T>, least_group(gates, cell.rows));
    const Index groups = ceil_div(cell.units.size(), group);
    ForwardPointwise<T> part = cell;
    for (Index turn = 0; turn < groups; ++turn) {
      const Index index = step % 2 == 0 ? turn : groups - 1 - turn;
      part.units = cell.units.piece(cell.units.begin + index * group, group);
      multiply_(gates.product(cell.rows, product.left, part.units, product.result));
      apply_cell(part);
    }
  }

  /// To the next step of a one-stage cell. It moves only the pointers: the copy of a whole Matrix
  /// would have to wait for the store just made to half of it.
  RNNKIT_INLINE void move_on(Product<T>& product, ForwardPointwise<T>& cell,
                             Index live_rows) const {
    product.left.data = cell.old_h.data = cell.output.data;
    cell.output.data = cell.output.row(live_rows);
    cell.input_sums.data = cell.input_sums.row(live_rows);
    cell.saved.data = cell.saved.from(job_.rows.slots()).data;
  }

  PackedLane<T> weights(const Lane& lane) const {
    const PrepackedLayout<T>* const prepacked = call_.weights.prepacked;
    T* const start = prepacked ? prepacked->lane(lane.layer, lane.direction)
                               : work_.weights[lane.direction].data;
    return {job_.model, job_.model.input_size(lane.layer), start};
  }

  const Job<T>& job_;
  const ForwardArguments<T>& call_;
  const ForwardLayout<T>& work_;
  const Multiply<T> multiply_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
