// The first half of backward: from dy through the steps to the deltas, and from those to dx.
// Each public function is one slice's part of a phase.
#pragma once

#include "rnnkit/detail/drivers/backward/backward_job.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One stage of one of a chunk's steps.
struct Turn {
  const Chunk& chunk;
  Index step;
  const Stage& stage;
};

template <class T>
class DataGrads {
 public:
  explicit DataGrads(const BackwardJob<T>& job) : job_(job), model_(job.model), work_(job.work) {}

  /// Packs w_ih, for dx.
  void pack_input_weights(const Lane& lane, const Slice& slice) const {
    const Range rows = {0, model_.gate_width};
    pack(lane, slice, {Param::kInputWeight, rows, model_.input_size(lane.layer)}, work_.w_ih);
  }

  void pack_stage_weights(const Lane& lane, const Slice& slice) const {
    for (Index index = 0; index < model_.stage_count; ++index) {
      const Stage& stage = model_.stages[index];
      const Range rows = {stage.first_row, stage.first_row + stage.width()};
      pack(lane, slice, {stage.weights, rows, stage.depth}, work_.stage_weights[index]);
    }
  }

  /// Loads dhy and dcy.
  void load_state(const Lane& lane, const Slice& slice) const {
    const OutputGrads<T>& grads = job_.given.output_grads;
    job_.load_state(lane, slice, {grads.dhy, grads.dcy}, {work_.dh, work_.dc});
  }

  /// Stores dhx and dcx, and zeroes the padding of dx.
  void store_state(const Lane& lane, const Slice& slice) const {
    const InputGrads<T>& grads = job_.given.input_grads;
    job_.store_state(lane, slice, {work_.dh, work_.dc}, {grads.dhx, grads.dcx});
    if (lane.index == 0 && grads.dx.req == GradReq::kWrite) {
      job_.rows.zero_padding(dx_track(0, lane.span), slice.of_lane.of(job_.rows.slots()),
                             model_.input_size(0));
    }
  }

  /// Brings the gradient of the chunk's h, from the caller or the layer above, into dense rows.
  void gather_dy(const Lane& lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const Index width = model_.output_size;
    const Range units = {d * width, (d + 1) * width};
    const Track<const T> dy =
        job_.is_last(lane)
            ? job_.output_track(job_.given.output_grads.dy, d)
            : work_.lower_dy.track(lane.layer, lane.span, d == 1).from_column(units.begin);
    const Range share = slice.of_lane.of(job_.rows.count(chunk));
    job_.rows.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      job_.rows.gather(dy, patch, width, work_.dy[d].from(row));
      if (!job_.is_last(lane)) job_.drop(lane.layer, lane, patch, units, work_.dy[d].from(row));
    });
  }

  /// From the gradient of a stage's output to its deltas.
  void find_deltas(const Lane& lane, const Slice& slice, const Turn& turn) const {
    const Stage& stage = turn.stage;
    const Index d = lane.direction;
    const Range slots = live_slots(slice, turn);
    const Index row = job_.rows.first_row(turn.chunk, turn.step) + slots.begin;
    const StepRows<T>& saved = model_.saved_values == 0 ? job_.tape.h : job_.tape.saved;
    // A cell numbers its deltas from the first gate, but a projection has none of the gates.
    const Index first_delta = stage.weights == Param::kProjection ? stage.first_delta : 0;

    BackwardPointwise<T> cell;
    cell.rows = slots.size();
    cell.units = slice.units_of(stage);
    cell.all_units = stage.units;
    cell.options = job_.options(lane);
    cell.peephole = model_.config.peephole ? params_of(lane).peephole : nullptr;
    cell.old_h = work_.old_h[d].from(row);
    cell.saved = saved.at(lane.index, lane.span, turn.step).from(slots.begin);
    cell.d_output =
        stage.gives_inner() ? work_.d_inner[d].from(slots.begin) : work_.dy[d].from(row);
    cell.is_last_stage = !stage.gives_inner();
    cell.dh = work_.dh[lane.index].from(slots.begin);
    cell.dc = work_.dc[lane.index].from(slots.begin);
    cell.deltas = job_.deltas(lane, turn.chunk).from(row, first_delta);
    job_.functions(stage).backward(cell);
  }

  /// From a stage's deltas to the gradient of its operand: the inner vector, or the old h.
  void carry_back(const Lane& lane, const Slice& slice, const Turn& turn) const {
    const Range slots = live_slots(slice, turn);
    if (turn.stage.takes_inner()) {
      const Matrix<T> d_inner = work_.d_inner[lane.direction];
      return job_.kernels.multiply(product_for(lane, turn, {slots, slice.units}, d_inner));
    }
    if (turn.step > 0 || wants(job_.given.input_grads.dhx)) {
      Product<T> product = product_for(lane, turn, {slots, slice.outputs}, work_.dh[lane.index]);
      if (model_.cell.has_bypass()) product.addend = product.result;
      job_.kernels.multiply(product);
    }
    job_.cut_state(lane, turn.step, {slots, slice.outputs}, work_.dh[lane.index]);
    job_.cut_state(lane, turn.step, {slots, slice.units}, work_.dc[lane.index]);
  }

  /// From a chunk's deltas to the gradient of the layer's input.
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

    const Track<T> to = d == 0 ? dx_track(lane.layer, lane.span)
                               : work_.second_dx.track(0, lane.span, /*reversed=*/true);
    const auto move =
        lane.index == 0 ? job_.move_for(job_.given.input_grads.dx.req) : job_.kernels.copy;
    job_.rows.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      job_.rows.scatter(move, dx.from(row), to.from_column(columns.begin), patch, columns.size());
    });
  }

  /// Adds the second direction's share of that gradient to the first's.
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
  /// Some rows of one of a lane's matrices.
  struct WeightRows {
    Param param;
    Range rows;
    Index columns;
  };

  LayerParams<const T> params_of(const Lane& lane) const {
    return tensors_of(model_, *job_.given.params, lane.layer, lane.direction);
  }

  /// Packs the slice's share of the columns.
  void pack(const Lane& lane, const Slice& slice, const WeightRows& from,
            const Matrices<T>& to) const {
    const Range columns = slice.of_lane.of(from.columns, kPanelWidth<T>);
    if (columns.empty()) return;
    const LayerParams<const T> params = params_of(lane);
    const Matrix<const T> weights = {tensor(params, from.param), from.columns};
    const Matrix<T> panels = panels_from(to[lane.direction].data, from.rows.size(), columns.begin);
    job_.kernels.copy_to_panels(weights.from(from.rows.begin, columns.begin), panels,
                                {from.rows.size(), columns.size()});
    // Unused rows may hold anything, and NaN times a zero delta is not zero.
    if (const Range unused = unused_rows(model_, from.param); !unused.empty()) {
      job_.kernels.copy({}, panels.from(0, unused.begin * kPanelWidth<T>),
                        {ceil_div(columns.size(), kPanelWidth<T>), unused.size() * kPanelWidth<T>});
    }
  }

  /// A part of `result` = the stage's deltas times its weights.
  Product<T> product_for(const Lane& lane, const Turn& turn, const StatePart& part,
                         Matrix<T> result) const {
    const Stage& stage = turn.stage;
    const Index row = job_.rows.first_row(turn.chunk, turn.step) + part.slots.begin;
    const T* const weights = work_.stage_weights[stage.index()][lane.direction].data;
    return {{part.slots.size(), whole_panels<T>(part.units.size())},
            stage.width(),
            job_.deltas(lane, turn.chunk).from(row, stage.first_delta),
            panels_from(weights, stage.width(), part.units.begin),
            {},
            result.from(part.slots.begin, part.units.begin)};
  }

  /// The slots are shared out anew for each chunk, since the slices wait for each other after it.
  Range live_slots(const Slice& slice, const Turn& turn) const {
    const Index sharing = job_.rows.live(turn.chunk.slots, turn.chunk.steps.begin).size();
    return job_.rows.live(slice.of_rows.of(sharing), turn.step);
  }

  /// Where the gradient of a layer's input goes, as its first direction sees it.
  Track<T> dx_track(Index layer, Range span) const {
    if (layer == 0) return job_.input_track(job_.given.input_grads.dx.data, 0);
    return work_.lower_dy.track(layer - 1, span);
  }

  const BackwardJob<T>& job_;
  const Model& model_;
  const BackwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
