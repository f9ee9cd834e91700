// The forward driver, for inference and training alike.
//
//   for each span of steps, for each layer:
//     pack the layer's weights, unless they are prepacked
//     for each chunk of the span:
//       input sums = x w_ih + b_ih, for all the chunk's rows at once
//       for each stretch of the chunk, in which no sequence ends or is reset:
//         for each step, for each stage, for each group of units:
//           stage sums = h w_hh + b_hh
//           apply the cell, while those sums are in L1
//         write out the stretch's h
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
  /// A group of units has at most this many bytes of sums, which stay in L1,
  static constexpr Index kGroupSumBytes = 16 << 10;
  /// and about this many of weights. Every other step takes the groups in reverse, and so starts
  /// with those that are still in L2.
  static constexpr Index kGroupWeightBytes = 64 << 10;

  /// Where a step lies.
  struct Place {
    Range span;
    Range chunk;
    Range stretch;
  };

  void run_span(const Sweep<T>& sweep, Range span) const {
    if (call_.params) sweep.phase([&](Lane lane, const Slice& slice) { pack(lane, slice); });
    sweep.by_sequences([&] {
      Range chunk = {span.begin, span.begin};
      do {
        chunk = span.piece(chunk.end, work_.chunks.steps);
        sweep.phase([&](Lane lane, const Slice& slice) {
          if (chunk.begin == 0) load_state(lane, slice);
          gather(lane, slice, span, chunk);
        });
        Range stretch = {chunk.begin, chunk.begin};
        do {
          stretch = rows_.stretch(stretch.end, chunk.end);
          run_stretch(sweep, {span, chunk, stretch});
        } while (stretch.end < chunk.end);
      } while (chunk.end < span.end);
    });
  }

  void run_stretch(const Sweep<T>& sweep, const Place& place) const {
    const bool in_one_go = job_.partition.whole_rows() && model_.stage_count == 1;
    for_each_piece(place.stretch, in_one_go ? place.stretch.size() : 1, [&](Range steps) {
      for (Index stage = 0; stage < model_.stage_count; ++stage) {
        sweep.phase([&](Lane lane, const Slice& slice) {
          if (steps.begin == place.chunk.begin && stage == 0) sum_inputs(lane, slice, place.chunk);
          run_stage(lane, slice, place, steps, stage);
        });
      }
    });
    sweep.phase([&](Lane lane, const Slice& slice) {
      if (!place.stretch.empty()) emit(lane, slice, place);
      if (place.stretch.end == rows_.steps()) store_state(lane, slice);
    });
  }

  void pack(Lane lane, const Slice& slice) const {
    const auto tensors = tensors_of(model_, *call_.params, lane.layer, lane.direction);
    weights(lane).pack(job_.kernels, tensors, slice.of_lane);
  }

  void load_state(Lane lane, const Slice& slice) const {
    const auto hx = rows_.lane_of(call_.inputs.hx, lane.index, model_.output_size);
    rows_.load_state(hx, work_.h[lane.index], slice.slots, slice.outputs);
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
    rows_.store_state(copy, work_.h[lane.index], hy, slice.slots, slice.outputs);
    if (model_.cell.has_c) {
      const auto cy = rows_.lane_of(call_.outputs.cy, lane.index, model_.hidden_size);
      rows_.store_state(copy, work_.c[lane.index], cy, slice.slots, slice.units);
    }
    if (is_last(lane)) rows_.zero_padding(y_track(lane, slice), slice.slots, slice.outputs.size());
  }

  /// Starts from zero where a new episode does.
  void cut_state(Lane lane, const Slice& slice, Index step) const {
    if (!rows_.has_resets()) return;
    const Chunk patch = {{step, step + 1}, slice.slots};
    job_.cut(lane, patch, slice.outputs, work_.h[lane.index].from(slice.slots.begin));
    job_.cut(lane, patch, slice.units, work_.c[lane.index].from(slice.slots.begin));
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
    rows_.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      rows_.gather(input, patch, width, x.from(row));
      if (call_.reserve && lane.layer > 0)
        job_.drop(lane.layer - 1, lane, patch, {0, width}, x.from(row));
    });
  }

  void sum_inputs(Lane lane, const Slice& slice, Range steps) const {
    const Matrix<T> sums = chunk_rows(work_.input_sums, lane, slice);
    job_.kernels.multiply(weights(lane).input.product(
        rows_.count({steps, slice.slots}), chunk_rows(work_.x, lane, slice), slice.units,
        sums.from(0, slice.units.begin * model_.cell.gates)));
  }

  /// One stage of some steps. From one step to the next, only the pointers move.
  void run_stage(Lane lane, const Slice& slice, const Place& place, Range steps,
                 Index index) const {
    const Stage& stage = model_.stages[index];
    const PackedLane<T> packed = weights(lane);
    const PackedGates<T> gates = packed.stage(index);
    const Range live = rows_.live(slice.slots, steps.begin);
    const Range units = slice.units_of(stage);
    const Index first_row = rows_.first_row({place.chunk, slice.slots}, steps.begin);
    const Matrix<T> sums =
        work_.stage_sums[lane.direction].from(live.begin, units.begin * stage.gates);
    const auto apply_cell = job_.kernels.stages[stage.kernel].forward;

    for_each_piece(live, kForwardChunkRows, [&](Range slots) {
      const Index row = first_row + slots.begin - live.begin;
      const Matrix<T> inner = chunk_rows(work_.inner, lane, slice).from(row);
      const Matrix<T> new_h = chunk_rows(work_.new_h, lane, slice).from(row);
      ForwardPointwise<T> cell = {
          {slots.size(), units, stage.units, job_.options(lane), packed.peephole(),
           steps.begin == place.stretch.begin ? work_.h[lane.index].from(slots.begin)
                                              : new_h.from(-live.size())},
          chunk_rows(work_.input_sums, lane, slice).from(row),
          sums,
          index + 1 < model_.stage_count ? inner : new_h,
          work_.c[lane.index].from(slots.begin),
          call_.reserve
              ? call_.reserve->saved[lane.index].from(steps.begin * rows_.slots() + slots.begin)
              : Matrix<T>{}};
      Product<T> product =
          gates.product(slots.size(), index == 0 ? cell.old_h : inner, units, sums);

      const Index group = group_units(stage, slots.size(), units.size());
      for (Index step = steps.begin;;) {
        if (group == units.size()) {
          job_.kernels.multiply(product);
          apply_cell(cell);
        } else {
          const Index groups = ceil_div(units.size(), group);
          for (Index turn = 0; turn < groups; ++turn) {
            cell.units =
                units.piece(units.begin + (step & 1 ? groups - 1 - turn : turn) * group, group);
            job_.kernels.multiply(gates.product(slots.size(), product.left, cell.units, sums));
            apply_cell(cell);
          }
        }
        if (++step == steps.end) break;
        // Only the pointers: a copy of a whole Matrix would wait for the store just made to it.
        product.left.data = cell.old_h.data = cell.output.data;
        cell.output.data = cell.output.row(live.size());
        cell.input_sums.data = cell.input_sums.row(live.size());
        cell.saved.data = cell.saved.from(rows_.slots()).data;
      }
    });
  }

  static Index group_units(const Stage& stage, Index rows, Index units) {
    const Index load =
        std::max(rows * (kGroupWeightBytes / kGroupSumBytes), stage.depth) * stage.gates;
    if (load * units * Index{sizeof(T)} <= kGroupWeightBytes) return units;
    return std::max<Index>(kGroupWeightBytes / (load * kLineBytes), 1) * kPanelWidth<T>;
  }

  /// Hands a stretch's h to the layer above, the reserve or the caller, and keeps the last.
  void emit(Lane lane, const Slice& slice, const Place& place) const {
    const auto copy = job_.kernels.copy;
    const Chunk patch = {place.stretch, rows_.live(slice.slots, place.stretch.begin)};
    const Index row = rows_.first_row({place.chunk, slice.slots}, patch.steps.begin);
    const Range outputs = slice.outputs;
    const Matrix<const T> h = chunk_rows(work_.new_h, lane, slice).from(row, outputs.begin);
    if (is_last(lane)) rows_.scatter(copy, h, y_track(lane, slice), patch, outputs.size());
    if (!is_last(lane) || call_.reserve) {
      const Track<T> output = layer_output(lane.layer, lane.direction, place.span);
      rows_.scatter(copy, h,
                    output.from_column(lane.direction * model_.output_size + outputs.begin), patch,
                    outputs.size());
    }
    if (call_.reserve && model_.stage_count == 2) {
      const Track<T> inner = job_.own_track(call_.reserve->inner[lane.index], 0);
      rows_.scatter(copy, chunk_rows(work_.inner, lane, slice).from(row, slice.units.begin),
                    inner.from_column(slice.units.begin), patch, slice.units.size());
    }
    copy(h.from((patch.steps.size() - 1) * patch.slots.size()),
         work_.h[lane.index].from(patch.slots.begin, outputs.begin),
         {patch.slots.size(), outputs.size()});
    cut_state(lane, slice, patch.steps.end);
  }

  bool is_last(Lane lane) const { return lane.layer == model_.layers - 1; }

  PackedLane<T> weights(Lane lane) const {
    T* const start = call_.prepacked ? call_.prepacked->lane(lane.layer, lane.direction)
                                     : work_.weights[lane.direction].data;
    return {model_, model_.input_size(lane.layer), start};
  }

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
