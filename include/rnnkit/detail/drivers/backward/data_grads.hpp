// The first half of backward: from dy through the steps to the deltas, and from those to dx.
// Each public function is one slice's part of a phase.
#pragma once

#include "rnnkit/detail/drivers/backward/backward_job.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class DataGrads {
 public:
  explicit DataGrads(const BackwardJob<T>& job) : job_(job), model_(job.model), work_(job.work) {}

  /// Packs w_ih, for dx.
  void pack_input_weights(const Lane& lane, const Slice& slice) const {
    const auto tensors = tensors_of(model_, *job_.given.params, lane.layer, lane.direction);
    const Extent extent = {model_.gate_width, model_.input_size(lane.layer)};
    pack(tensors.w_ih, extent, slice.of_lane, work_.w_ih[lane.direction].data, true);
  }

  void pack_stage_weights(const Lane& lane, const Slice& slice) const {
    const auto tensors = tensors_of(model_, *job_.given.params, lane.layer, lane.direction);
    for (Index index = 0; index < model_.stage_count; ++index) {
      const Stage& stage = model_.stages[index];
      pack(tensor(tensors, stage.weights) + stage.first_row * stage.depth,
           {stage.width(), stage.depth}, slice.of_lane,
           work_.stage_weights[index][lane.direction].data, index == 0);
    }
  }

  /// Loads dhy and dcy.
  void begin(const Lane& lane, const Slice& slice) const {
    const auto dhy = job_.rows.lane_of(job_.given.output_grads.dhy, lane.index, model_.output_size);
    job_.rows.load_state(dhy, work_.dh[lane.index], slice.slots, slice.outputs);
    if (model_.cell.has_c()) {
      const auto dcy =
          job_.rows.lane_of(job_.given.output_grads.dcy, lane.index, model_.hidden_size);
      job_.rows.load_state(dcy, work_.dc[lane.index], slice.slots, slice.units);
    }
  }

  /// Stores dhx and dcx, and zeroes the padding of dx.
  void end(const Lane& lane, const Slice& slice) const {
    const InputGrads<T>& grads = job_.given.input_grads;
    const auto store = [&](const Matrices<T>& from, const Grad<State<T>>& to, Index width,
                           Range units) {
      if (!wants(to)) return;
      job_.rows.store_state(move_for(to.req), from[lane.index],
                            job_.rows.lane_of(to.data, lane.index, width), slice.slots, units);
    };
    store(work_.dh, grads.dhx, model_.output_size, slice.outputs);
    if (model_.cell.has_c()) store(work_.dc, grads.dcx, model_.hidden_size, slice.units);
    if (lane.index == 0 && grads.dx.req == GradReq::kWrite) {
      job_.rows.zero_padding(dx_track(0, lane.span), slice.of_lane.of(job_.rows.slots()),
                             model_.input_size(0));
    }
  }

  /// Brings what the chunk's steps read into dense rows.
  void gather(const Lane& lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const Index width = model_.output_size;
    const Range units = {d * width, (d + 1) * width};
    const bool is_last = lane.layer == model_.layers - 1;
    const Track<const T> dy =
        is_last ? job_.output_track(job_.given.output_grads.dy, d)
                : work_.lower_dy.track(lane.layer, lane.span, d == 1).from_column(units.begin);
    job_.rows.for_each_patch(chunk, slice.of_lane.of(job_.rows.count(chunk)),
                             [&](const Chunk& patch, Index row) {
                               job_.rows.gather(dy, patch, width, work_.dy[d].from(row));
                               if (!is_last)
                                 job_.drop(lane.layer, lane, patch, units, work_.dy[d].from(row));

                               if (model_.cell.has_bypass())
                                 job_.gather_old_h(lane, patch, work_.old_h[d].from(row));
                             });
  }

  /// From the gradient of a stage's output to its deltas.
  void find_deltas(const Lane& lane, const Slice& slice, const Chunk& chunk, Index step,
                   Index index) const {
    const Stage& stage = model_.stages[index];
    const Index d = lane.direction;
    const Range slots = live_slots(slice, chunk, step);
    const Index row = job_.rows.first_row(chunk, step) + slots.begin;
    const bool is_last = index + 1 == model_.stage_count;
    const StepRows<T>& saved = model_.saved_values == 0 ? job_.tape.h : job_.tape.saved;
    const T* const peephole = model_.config.peephole
                                  ? tensors_of(model_, *job_.given.params, lane.layer, d).peephole
                                  : nullptr;
    const Index first_delta = stage.weights == Param::kProjection ? stage.first_delta : 0;
    job_.functions(stage).backward(
        {{slots.size(), slice.units_of(stage), stage.units, job_.options(lane), peephole,
          work_.old_h[d].from(row)},
         saved.at(lane.index, lane.span, step).from(slots.begin),
         is_last ? work_.dy[d].from(row) : work_.d_inner[d].from(slots.begin),
         is_last,
         work_.dh[lane.index].from(slots.begin),
         work_.dc[lane.index].from(slots.begin),
         job_.deltas(lane, chunk).from(row, first_delta)});
  }

  /// From a stage's deltas to the gradient of its operand: the inner vector, or the old h.
  void carry_back(const Lane& lane, const Slice& slice, const Chunk& chunk, Index step,
                  Index index) const {
    const Stage& stage = model_.stages[index];
    const Index d = lane.direction;
    const Range slots = live_slots(slice, chunk, step);
    const Range units = index == 0 ? slice.outputs : slice.units;
    const Matrix<T> result =
        (index == 0 ? work_.dh[lane.index] : work_.d_inner[d]).from(slots.begin, units.begin);
    if (index > 0 || step > 0 || wants(job_.given.input_grads.dhx)) {
      const Index row = job_.rows.first_row(chunk, step) + slots.begin;
      job_.kernels.multiply(
          {{slots.size(), whole_panels<T>(units.size())},
           stage.width(),
           job_.deltas(lane, chunk).from(row, stage.first_delta),
           panels_from(work_.stage_weights[index][d].data, stage.width(), units.begin),
           index == 0 && model_.cell.has_bypass() ? result : Matrix<T>{},
           result});
    }
    if (index > 0) return;
    job_.cut(lane, {{step, step + 1}, slots}, slice.outputs,
             work_.dh[lane.index].from(slots.begin));
    job_.cut(lane, {{step, step + 1}, slots}, slice.units, work_.dc[lane.index].from(slots.begin));
  }

  void find_dx(const Lane& lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const Index width = model_.input_size(lane.layer);
    const Range share = slice.of_rows.of(job_.rows.count(chunk));
    const Range columns = slice.of_units.of(width, kPanelWidth<T>);
    const Matrix<T> dx = work_.x[d].from(0, columns.begin);
    job_.kernels.multiply({{share.size(), whole_panels<T>(columns.size())},
                           model_.gate_width,
                           job_.deltas(lane, chunk).from(share.begin),
                           panels_from(work_.w_ih[d].data, model_.gate_width, columns.begin),
                           {},
                           dx.from(share.begin)});

    const Track<T> to =
        d == 0 ? dx_track(lane.layer, lane.span) : work_.second_dx.track(0, lane.span, true);
    const auto move = lane.index == 0 ? move_for(job_.given.input_grads.dx.req) : job_.kernels.copy;
    job_.rows.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      job_.rows.scatter(move, dx.from(row), to.from_column(columns.begin), patch, columns.size());
    });
  }

  void add_second_dx(Index layer, Share share) const {
    const Index width = model_.input_size(layer);
    const Range all_steps = job_.rows.all().steps;
    const Range steps = share.of(all_steps.end);
    for (Index step = steps.begin; step < steps.end; ++step) {
      const Chunk patch = {{step, step + 1}, job_.rows.live(job_.rows.all().slots, step)};
      job_.rows.scatter(job_.kernels.add, work_.second_dx.at(0, all_steps, step),
                        dx_track(layer, all_steps), patch, width);
    }
  }

 private:
  /// Packs a share of the columns of row-major weights.
  void pack(const T* weights, Extent extent, Share share, T* panels, bool rows_are_gates) const {
    const Range columns = share.of(extent.columns, kPanelWidth<T>);
    if (columns.empty()) return;
    const Matrix<T> to = panels_from(panels, extent.rows, columns.begin);
    job_.kernels.pack({weights + columns.begin, extent.columns}, to, {extent.rows, columns.size()});
    if (rows_are_gates && model_.config.coupled_gates) {
      // The unused f block may hold anything, and NaN times a zero delta is not zero.
      const Index gate_size = model_.hidden_size * kPanelWidth<T>;
      job_.kernels.copy({}, to.from(0, gate_size),
                        {ceil_div(columns.size(), kPanelWidth<T>), gate_size});
    }
  }

  /// The slots are shared out anew for each chunk, since the slices wait for each other after it.
  Range live_slots(const Slice& slice, const Chunk& chunk, Index step) const {
    const Index sharing = job_.rows.live(chunk.slots, chunk.steps.begin).size();
    return job_.rows.live(slice.of_rows.of(sharing), step);
  }

  /// Where the gradient of a layer's input goes, as its first direction sees it.
  Track<T> dx_track(Index layer, Range span) const {
    if (layer == 0) return job_.input_track(job_.given.input_grads.dx.data, 0);
    return work_.lower_dy.track(layer - 1, span);
  }

  typename KernelTable<T>::Move move_for(GradReq req) const {
    return req == GradReq::kAddTo ? job_.kernels.add : job_.kernels.copy;
  }

  const BackwardJob<T>& job_;
  const Model& model_;
  const BackwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
