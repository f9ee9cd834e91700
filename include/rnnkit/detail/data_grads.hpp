// The first half of backward: from dy through the steps to the deltas, and from those to dx.
// Each public function is one slice's part of a phase.
#pragma once

#include "rnnkit/detail/backward_job.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class DataGrads {
 public:
  explicit DataGrads(const BackwardJob<T>& shared)
      : shared_(shared),
        job_(shared.job),
        model_(job_.model),
        rows_(job_.rows),
        kernels_(job_.kernels),
        call_(shared.call),
        work_(call_.workspace) {}

  /// Packs w_ih, for dx.
  void pack_input_weights(Lane lane, const Slice& slice) const {
    const auto tensors = tensors_of(model_, *call_.params, lane.layer, lane.direction);
    const Extent extent = {model_.gate_width, model_.input_size(lane.layer)};
    pack(tensors.w_ih, extent, slice.of_lane, work_.w_ih[lane.direction].data, true);
  }

  /// Packs the recurrent weights and loads dhy and dcy.
  void begin(Lane lane, const Slice& slice) const {
    const auto tensors = tensors_of(model_, *call_.params, lane.layer, lane.direction);
    for (Index index = 0; index < model_.stage_count; ++index) {
      const Stage& stage = model_.stages[index];
      pack(tensor(tensors, stage.weights) + stage.first_row * stage.depth,
           {stage.width(), stage.depth}, slice.of_lane,
           work_.stage_weights[index][lane.direction].data, index == 0);
    }
    const auto dhy = rows_.lane_of(call_.output_grads.dhy, lane.index, model_.output_size);
    rows_.load_state(dhy, work_.dh[lane.direction], slice.slots, slice.outputs);
    if (model_.cell.has_c) {
      const auto dcy = rows_.lane_of(call_.output_grads.dcy, lane.index, model_.hidden_size);
      rows_.load_state(dcy, work_.dc[lane.direction], slice.slots, slice.units);
    }
  }

  /// Stores dhx and dcx, and zeroes the padding of dx.
  void end(Lane lane, const Slice& slice) const {
    const InputGrads<T>& grads = call_.input_grads;
    const auto store = [&](const Matrices<T>& from, const Grad<State<T>>& to, Index width,
                           Range units) {
      if (!wants(to)) return;
      rows_.store_state(move_for(to.req), from[lane.direction],
                        rows_.lane_of(to.data, lane.index, width), slice.slots, units);
    };
    store(work_.dh, grads.dhx, model_.output_size, slice.outputs);
    if (model_.cell.has_c) store(work_.dc, grads.dcx, model_.hidden_size, slice.units);
    if (lane.index == 0 && grads.dx.req == GradReq::kWrite) {
      rows_.zero_padding(dx_track(0), slice.of_lane.of(rows_.slots()), model_.input_size(0));
    }
  }

  /// Brings what the chunk's steps read into dense rows.
  void gather(Lane lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const Index width = model_.output_size;
    const Range units = {d * width, (d + 1) * width};
    const bool is_last = lane.layer == model_.layers - 1;
    const Track<const T> dy =
        is_last ? job_.output_track(call_.output_grads.dy, d)
                : job_.own_track(work_.layer_dx[lane.layer & 1], d).from_column(units.begin);
    rows_.for_each_patch(
        chunk, slice.of_lane.of(rows_.count(chunk)), [&](const Chunk& patch, Index row) {
          rows_.gather(dy, patch, width, work_.dy[d].from(row));
          if (!is_last) job_.drop(lane.layer, lane, patch, units, work_.dy[d].from(row));
          if (model_.saved_values == 0)
            rows_.gather(shared_.h_track(lane), patch, width, work_.h[d].from(row));
          if (model_.cell.has_bypass) shared_.gather_old_h(lane, patch, work_.old_h[d].from(row));
        });
  }

  /// From the gradient of a stage's output to its deltas.
  void find_deltas(Lane lane, const Slice& slice, const Chunk& chunk, Index step,
                   Index index) const {
    const Stage& stage = model_.stages[index];
    const Index d = lane.direction;
    const Range slots = live_slots(slice, chunk, step);
    const Index row = rows_.first_row(chunk, step) + slots.begin;
    const bool is_last = index + 1 == model_.stage_count;
    const Matrix<const T> saved =
        model_.saved_values == 0
            ? work_.h[d].from(row)
            : call_.reserve.saved[lane.index].from(step * rows_.slots() + slots.begin);
    const T* const peephole = model_.config.peephole
                                  ? tensors_of(model_, *call_.params, lane.layer, d).peephole
                                  : nullptr;
    const Index first_delta = stage.weights == Param::kProjection ? stage.first_delta : 0;
    kernels_.stages[stage.kernel].backward(
        {{slots.size(), slice.units_of(stage), stage.units, job_.options(lane), peephole,
          work_.old_h[d].from(row)},
         saved,
         is_last ? work_.dy[d].from(row) : work_.d_inner[d].from(slots.begin),
         is_last,
         work_.dh[d].from(slots.begin),
         work_.dc[d].from(slots.begin),
         shared_.deltas(lane, chunk).from(row, first_delta)});
  }

  /// From a stage's deltas to the gradient of its operand: the inner vector, or the old h.
  void carry_back(Lane lane, const Slice& slice, const Chunk& chunk, Index step,
                  Index index) const {
    const Stage& stage = model_.stages[index];
    const Index d = lane.direction;
    const Range slots = live_slots(slice, chunk, step);
    const Range units = index == 0 ? slice.outputs : slice.units;
    const Matrix<T> result =
        (index == 0 ? work_.dh : work_.d_inner)[d].from(slots.begin, units.begin);
    if (index > 0 || step > 0 || wants(call_.input_grads.dhx)) {
      const Index row = rows_.first_row(chunk, step) + slots.begin;
      kernels_.multiply(
          {{slots.size(), whole_panels<T>(units.size())},
           stage.width(),
           shared_.deltas(lane, chunk).from(row, stage.first_delta),
           panels_from(work_.stage_weights[index][d].data, stage.width(), units.begin),
           index == 0 && model_.cell.has_bypass ? result : Matrix<T>{},
           result});
    }
    if (index > 0) return;
    job_.cut(lane, {{step, step + 1}, slots}, slice.outputs, work_.dh[d].from(slots.begin));
    job_.cut(lane, {{step, step + 1}, slots}, slice.units, work_.dc[d].from(slots.begin));
  }

  void find_dx(Lane lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const Index width = model_.input_size(lane.layer);
    const Range share = slice.of_rows.of(rows_.count(chunk));
    const Range columns = slice.of_units.of(width, kPanelWidth<T>);
    const Matrix<T> dx = work_.x[d].from(0, columns.begin);
    kernels_.multiply({{share.size(), whole_panels<T>(columns.size())},
                       model_.gate_width,
                       shared_.deltas(lane, chunk).from(share.begin),
                       panels_from(work_.w_ih[d].data, model_.gate_width, columns.begin),
                       {},
                       dx.from(share.begin)});

    const Track<T> to = d == 0 ? dx_track(lane.layer) : job_.own_track({work_.second_dx, width}, d);
    const auto move = lane.index == 0 ? move_for(call_.input_grads.dx.req) : kernels_.copy;
    rows_.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      rows_.scatter(move, dx.from(row), to.from_column(columns.begin), patch, columns.size());
    });
  }

  void add_second_dx(Index layer, Share share) const {
    const Index width = model_.input_size(layer);
    const Matrix<const T> second = {work_.second_dx, width};
    const Range steps = share.of(rows_.steps());
    for (Index step = steps.begin; step < steps.end; ++step) {
      const Chunk patch = {{step, step + 1}, rows_.live(rows_.all().slots, step)};
      rows_.scatter(kernels_.add, second.from(step * rows_.slots()), dx_track(layer), patch, width);
    }
  }

 private:
  /// Packs a share of the columns of row-major weights.
  void pack(const T* weights, Extent extent, Share share, T* panels, bool rows_are_gates) const {
    const Range columns = share.of(extent.columns, kPanelWidth<T>);
    if (columns.empty()) return;
    const Matrix<T> to = panels_from(panels, extent.rows, columns.begin);
    kernels_.pack({weights + columns.begin, extent.columns}, to, {extent.rows, columns.size()});
    if (rows_are_gates && model_.config.coupled_gates) {
      // The unused f block may hold anything, and NaN times a zero delta is not zero.
      const Index gate_size = model_.hidden_size * kPanelWidth<T>;
      kernels_.copy({}, to.from(0, gate_size),
                    {ceil_div(columns.size(), kPanelWidth<T>), gate_size});
    }
  }

  /// The slots are shared out anew for each chunk, since the slices wait for each other after it.
  Range live_slots(const Slice& slice, const Chunk& chunk, Index step) const {
    const Index sharing = rows_.live(chunk.slots, chunk.steps.begin).size();
    return rows_.live(slice.of_rows.of(sharing), step);
  }

  /// Where the gradient of a layer's input goes, as its first direction sees it.
  Track<T> dx_track(Index layer) const {
    if (layer == 0) return job_.input_track(call_.input_grads.dx.data, 0);
    return job_.own_track(work_.layer_dx[(layer - 1) & 1], 0);
  }

  typename KernelTable<T>::Move move_for(GradReq req) const {
    return req == GradReq::kAddTo ? kernels_.add : kernels_.copy;
  }

  const BackwardJob<T>& shared_;
  const Job<T>& job_;
  const Model& model_;
  const Rows<T>& rows_;
  const KernelTable<T>& kernels_;
  const BackwardArguments<T>& call_;
  const BackwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
