// The forward pass's arithmetic, all within the workspace.
// Each public function is one slice's part of a phase.
#pragma once

#include "rnnkit/detail/drivers/forward/arguments.hpp"
#include "rnnkit/detail/drivers/forward/stepper.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class ForwardArithmetic {
 public:
  ForwardArithmetic(const Job<T>& job, const ForwardArguments<T>& given)
      : job_(job),
        given_(given),
        work_(given.workspace),
        multiply_(given.weights.prepacked ? given.weights.multiply : job.kernels.multiply) {}

  void pack(const Lane& lane, const Slice& slice) const {
    const auto tensors = tensors_of(job_.model, *given_.weights.params, lane.layer, lane.direction);
    weights(lane).pack(job_.kernels, tensors, slice.of_lane);
  }

  /// For all the rows of a chunk.
  void sum_inputs(const Lane& lane, const Slice& slice, Range steps) const {
    const Matrix<T> sums = work_.rows_for(work_.input_sums[lane.direction], slice.slots);
    multiply_(weights(lane).input.product(
        job_.rows.count({steps, slice.slots}), work_.rows_for(work_.x[lane.direction], slice.slots),
        slice.units, sums.from(0, slice.units.begin * job_.model.cell.gates)));
  }

  /// One stage of the window's steps.
  void run_stage(const Lane& lane, const Slice& slice, const Window& window,
                 const Stage& stage) const {
    const Range steps = window.steps;
    const Range live = job_.rows.live(slice.slots, steps.begin);
    const Index first_row = job_.rows.first_row({window.chunk, slice.slots}, steps.begin);
    const PackedLane<T> packed = weights(lane);
    const PackedGates<T> gates = packed.stage(stage.index());
    const Tape<T>* const tape = given_.recording.tape;
    const Matrix<T> saved = tape ? tape->saved.at(lane.index, lane.span, steps.begin) : Matrix<T>{};
    const auto apply_cell = job_.functions(stage).forward;

    ForwardPointwise<T> cell;
    cell.units = slice.units_of(stage);
    cell.all_units = stage.units;
    cell.options = job_.options(lane);
    cell.peephole = packed.peephole();
    cell.input_gates = job_.model.cell.gates;
    cell.stage_gates = stage.gates;
    const Matrix<T> sums =
        work_.stage_sums[lane.direction].from(live.begin, cell.units.begin * stage.gates);
    cell.stage_sums = sums;

    for_each_piece(live, Stepper<T>::kMaxRows, [&](Range slots) {
      const auto rows_in = [&](const Matrices<T>& buffers) {
        return work_.rows_for(buffers[lane.direction], slice.slots)
            .from(first_row + slots.begin - live.begin);
      };
      const Matrix<T> new_h = rows_in(work_.new_h);
      const bool begins_stretch = steps.begin == window.stretch.begin;
      cell.rows = slots.size();
      cell.old_h =
          begins_stretch ? work_.h[lane.index].from(slots.begin) : new_h.from(-live.size());
      cell.input_sums = rows_in(work_.input_sums);
      cell.output = stage.gives_inner() ? rows_in(work_.inner) : new_h;
      cell.c = work_.c[lane.index].from(slots.begin);
      cell.saved = saved.from(slots.begin);

      Stepper<T> stepper(gates, cell, stage.takes_inner() ? rows_in(work_.inner) : cell.old_h,
                         sums);
      for (Index step = steps.begin; step < steps.end; ++step) {
        if (step > steps.begin) stepper.move_on(live.size(), job_.rows.slots());
        stepper.take(step, multiply_, apply_cell);
      }
    });
  }

 private:
  PackedLane<T> weights(const Lane& lane) const {
    if (given_.weights.prepacked) return given_.weights.prepacked->lane(lane.layer, lane.direction);
    return {job_.model, job_.model.input_size(lane.layer), work_.weights[lane.direction].data};
  }

  const Job<T>& job_;
  const ForwardArguments<T>& given_;
  const ForwardLayout<T>& work_;
  const Multiply<T> multiply_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
