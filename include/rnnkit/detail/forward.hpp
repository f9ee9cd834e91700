// The forward driver, for inference and training alike.
//
//   for each span of steps, for each layer:
//     pack the layer's weights, unless they are prepacked
//     for each chunk of the span:
//       input sums = x w_ih + b_ih, for all the chunk's rows at once
//       for each step, for each stage, for each group of units:
//         stage sums = h w_hh + b_hh
//         apply the cell, while those sums are in L1
#pragma once

#include "rnnkit/detail/job.hpp"
#include "rnnkit/detail/plan.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct ForwardArguments {
  const Inputs<T>& inputs;
  const Outputs<T>& outputs;
  const Params<T>* params;              ///< Null if the weights are prepacked.
  const PrepackedLayout<T>* prepacked;  ///< Null if they are not.
  const ReserveLayout<T>* reserve;      ///< Null in inference.
  const ForwardLayout<T>& workspace;
};

template <class T>
class Forward {
 public:
  Forward(const Job<T>& job, const ForwardArguments<T>& arguments)
      : job_(job),
        model_(job.model),
        rows_(job.rows),
        call_(arguments),
        work_(arguments.workspace) {}

  void run(Team& team) const {
    Range span = {0, 0};
    do {  // Once even with no steps, to pass the state through.
      span = Range{0, rows_.steps()}.piece(span.end, work_.spans.steps);
      for (Index layer = 0; layer < model_.layers; ++layer) {
        for (Index first = 0; first < model_.directions; first += job_.partition.directions()) {
          run_span(Sweep<T>(job_, team, layer, first), span);
        }
      }
    } while (span.end < rows_.steps());
  }

 private:
  /// A group's sums fill at most this much of L1.
  static constexpr Index kGroupBytes = 16 << 10;

  void run_span(const Sweep<T>& sweep, Range span) const {
    if (call_.params) sweep.phase([&](Lane lane, const Slice& slice) { pack(lane, slice); });
    sweep.by_sequences([&] {
      if (span.begin == 0) {
        sweep.phase([&](Lane lane, const Slice& slice) { load_state(lane, slice); });
      }
      for_each_piece(span, work_.chunks.steps, [&](Range steps) {
        sweep.phase([&](Lane lane, const Slice& slice) { gather(lane, slice, span, steps); });
        sweep.phase([&](Lane lane, const Slice& slice) { sum_inputs(lane, slice, steps); });
        for (Index step = steps.begin; step < steps.end; ++step) {
          for (Index stage = 0; stage < model_.stage_count; ++stage) {
            sweep.phase([&](Lane lane, const Slice& slice) {
              run_stage(lane, slice, steps, step, stage);
              if (stage + 1 == model_.stage_count) emit(lane, slice, span, step);
            });
          }
        }
      });
      if (span.end == rows_.steps()) {
        sweep.phase([&](Lane lane, const Slice& slice) { store_state(lane, slice); });
      }
    });
  }

  void pack(Lane lane, const Slice& slice) const {
    const auto tensors = tensors_of(model_, *call_.params, lane.layer, lane.direction);
    weights(lane).pack(job_.kernels, tensors, slice.of_lane);
  }

  void load_state(Lane lane, const Slice& slice) const {
    const auto hx = rows_.lane_of(call_.inputs.hx, lane.index, model_.output_size);
    rows_.load_state(hx, h_before(lane, 0), slice.slots, slice.outputs);
    if (call_.reserve)
      rows_.load_state(hx, call_.reserve->hx[lane.index], slice.slots, slice.outputs);
    if (model_.cell.has_c) {
      const auto cx = rows_.lane_of(call_.inputs.cx, lane.index, model_.hidden_size);
      rows_.load_state(cx, work_.c[lane.index], slice.slots, slice.units);
    }
    cut_state(lane, slice, 0);
  }

  void store_state(Lane lane, const Slice& slice) const {
    const auto copy = job_.kernels.copy;
    const auto hy = rows_.lane_of(call_.outputs.hy, lane.index, model_.output_size);
    rows_.for_each_run(slice.slots, [&](Range run) {
      rows_.store_state(copy, h_before(lane, rows_.length(run.begin)), hy, run, slice.outputs);
    });
    if (model_.cell.has_c) {
      const auto cy = rows_.lane_of(call_.outputs.cy, lane.index, model_.hidden_size);
      rows_.store_state(copy, work_.c[lane.index], cy, slice.slots, slice.units);
    }
    if (is_last(lane)) rows_.zero_padding(y_track(lane, slice), slice.slots, slice.outputs.size());
  }

  /// Starts from zero where a new episode does.
  void cut_state(Lane lane, const Slice& slice, Index step) const {
    if (!rows_.has_resets()) return;
    job_.cut(lane, step, slice.slots, slice.outputs, h_before(lane, step).from(slice.slots.begin));
    job_.cut(lane, step, slice.slots, slice.units, work_.c[lane.index].from(slice.slots.begin));
  }

  /// Brings the layer's input for these steps into dense rows.
  void gather(Lane lane, const Slice& slice, Range span, Range steps) const {
    const Track<const T> input = lane.layer == 0
                                     ? job_.input_track(call_.inputs.x, lane.direction)
                                     : layer_output(lane.layer - 1, lane.direction, span);
    const Index width = model_.input_size(lane.layer);
    const Chunk chunk = {steps, slice.slots};
    const Matrix<T> x = chunk_rows(work_.x, lane, slice);
    const Range share = slice.of_units.of(rows_.count(chunk));
    rows_.for_each_step(chunk, share, [&](Index step, Range slots, Index row) {
      rows_.gather(input, step, slots, width, x.from(row));
      if (call_.reserve && lane.layer > 0)
        job_.drop(lane.layer - 1, lane, step, slots, {0, width}, x.from(row));
    });
  }

  void sum_inputs(Lane lane, const Slice& slice, Range steps) const {
    const Matrix<T> sums = chunk_rows(work_.input_sums, lane, slice);
    job_.kernels.multiply(weights(lane).input.product(
        rows_.count({steps, slice.slots}), chunk_rows(work_.x, lane, slice), slice.units,
        sums.from(0, slice.units.begin * model_.cell.gates)));
  }

  void run_stage(Lane lane, const Slice& slice, Range steps, Index step, Index index) const {
    const Stage& stage = model_.stages[index];
    const PackedLane<T> packed = weights(lane);
    const Range live = rows_.live(slice.slots, step);
    const Range own_units = slice.units_of(stage);
    const Matrix<T> inner = work_.inner[lane.direction];
    const Matrix<T> operand = index == 0 ? h_before(lane, step) : inner;
    const Matrix<T> output = index + 1 < model_.stage_count ? inner : h_before(lane, step + 1);
    const Matrix<T> input_sums =
        chunk_rows(work_.input_sums, lane, slice).from(rows_.first_row({steps, slice.slots}, step));
    const Matrix<T> sums =
        work_.stage_sums[lane.direction].from(live.begin, own_units.begin * stage.gates);
    const Matrix<T> saved =
        call_.reserve ? call_.reserve->saved[lane.index].from(step * rows_.slots()) : Matrix<T>{};

    for_each_piece(live, kForwardChunkRows, [&](Range slots) {
      const Index slot = slots.begin;
      const Index blocks =
          std::max<Index>(kGroupBytes / (slots.size() * stage.gates * kLineBytes), 1);
      for_each_piece(own_units, blocks * kPanelWidth<T>, [&](Range units) {
        job_.kernels.multiply(
            packed.stage(index).product(slots.size(), operand.from(slot), units, sums));
        job_.kernels.stages[stage.kernel].forward(
            {{slots.size(), units, stage.units, job_.options(lane), packed.peephole(),
              h_before(lane, step).from(slot)},
             input_sums.from(slot - live.begin),
             sums,
             output.from(slot),
             work_.c[lane.index].from(slot),
             saved.from(slot)});
      });
    });
  }

  /// Hands a step's h to the layer above, to the reserve or to the caller.
  void emit(Lane lane, const Slice& slice, Range span, Index step) const {
    const auto copy = job_.kernels.copy;
    const Range live = rows_.live(slice.slots, step);
    const Matrix<const T> h = h_before(lane, step + 1).from(live.begin, slice.outputs.begin);
    if (is_last(lane))
      rows_.scatter(copy, h, y_track(lane, slice), step, live, slice.outputs.size());
    if (!is_last(lane) || call_.reserve) {
      const Index column = lane.direction * model_.output_size + slice.outputs.begin;
      rows_.scatter(copy, h, layer_output(lane.layer, lane.direction, span).from_column(column),
                    step, live, slice.outputs.size());
    }
    if (call_.reserve && model_.stage_count == 2) {
      copy(work_.inner[lane.direction].from(live.begin, slice.units.begin),
           call_.reserve->inner[lane.index].from(step * rows_.slots() + live.begin,
                                                 slice.units.begin),
           {live.size(), slice.units.size()});
    }
    cut_state(lane, slice, step + 1);
  }

  bool is_last(Lane lane) const { return lane.layer == model_.layers - 1; }

  PackedLane<T> weights(Lane lane) const {
    T* const start = call_.prepacked ? call_.prepacked->lane(lane.layer, lane.direction)
                                     : work_.weights[lane.direction].data;
    return {model_, model_.input_size(lane.layer), start};
  }

  Matrix<T> h_before(Lane lane, Index step) const { return work_.h[2 * lane.index + (step & 1)]; }

  /// Each range of slots has its own part of a chunk's buffers.
  Matrix<T> chunk_rows(const Matrices<T>& buffers, Lane lane, const Slice& slice) const {
    return buffers[lane.direction].from(slice.slots.begin * work_.chunks.steps);
  }

  Track<T> y_track(Lane lane, const Slice& slice) const {
    return job_.output_track(call_.outputs.y, lane.direction).from_column(slice.outputs.begin);
  }

  Track<T> layer_output(Index layer, Index direction, Range span) const {
    if (call_.reserve) return job_.own_track(call_.reserve->outputs[layer], direction);
    return job_.own_track(work_.outputs[layer & 1], direction, span.begin);
  }

  const Job<T>& job_;
  const Model& model_;
  const Rows<T>& rows_;
  const ForwardArguments<T>& call_;
  const ForwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
