// The backward driver.
//
//   for each layer, from the last:
//     pack the layer's weights
//     for each chunk of steps, from the last:
//       for each step, from the last:
//         deltas = the cell's backward, from dy and dh
//         dh = deltas w_hh
//       dx = deltas w_ih                        for all the chunk's rows at once,
//       dw += deltas' [x, old h]                while the deltas are in cache
#pragma once

#include "rnnkit/detail/job.hpp"
#include "rnnkit/detail/plan.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct BackwardArguments {
  const Params<T>& params;
  Sequence<const T> x;
  const OutputGrads<T>& output_grads;
  const InputGrads<T>& input_grads;
  const ParamGrads<T>& param_grads;
  const ReserveLayout<T>& reserve;
  const BackwardLayout<T>& workspace;
};

template <class T>
class Backward {
 public:
  Backward(const Job<T>& job, const BackwardArguments<T>& arguments)
      : job_(job),
        model_(job.model),
        rows_(job.rows),
        kernels_(job.kernels),
        call_(arguments),
        work_(arguments.workspace) {}

  void run(Team& team) const {
    if (!wants_weights() && !wants(call_.input_grads.dx) && !wants(call_.input_grads.dhx) &&
        !wants_dcx()) {
      return;
    }
    for (Index layer = model_.layers - 1; layer >= 0; --layer) {
      for (Index first = 0; first < model_.directions; first += job_.partition.directions()) {
        run_steps(Sweep<T>(job_, team, layer, first));
      }
      if (model_.directions == 2 && wants_dx(layer)) {
        team.phase([&](int slice) { add_second_dx(layer, {slice, job_.partition.tasks()}); });
      }
    }
  }

 private:
  /// The deltas of this many gate rows are transposed at a time, and stay in L2.
  static constexpr Index kSlabRows = 96;

  void run_steps(const Sweep<T>& sweep) const {
    sweep.phase([&](Lane lane, const Slice& slice) {
      pack(lane, slice);
      load_state(lane, slice);
    });
    // One chunk even with no steps, since kWrite must then write zeros.
    const Index chunk_steps = work_.chunks.steps;
    for (Index index = std::max<Index>(ceil_div(rows_.steps(), chunk_steps), 1); index-- > 0;) {
      const Range steps = Range{0, rows_.steps()}.piece(index * chunk_steps, chunk_steps);
      const Chunk chunk = {steps, {0, rows_.slots()}};
      sweep.phase([&](Lane lane, const Slice& slice) { gather(lane, slice, chunk); });
      sweep.by_sequences([&] {
        // A product needs all of a step's deltas, but the next deltas only a slice's own product.
        for (Index step = steps.end; step >= steps.begin; --step) {
          sweep.phase([&](Lane lane, const Slice& slice) {
            if (step < steps.end) carry_back(lane, slice, chunk, step);
            if (step > steps.begin) find_deltas(lane, slice, chunk, step - 1);
          });
        }
      });
      sweep.phase([&](Lane lane, const Slice& slice) {
        if (wants_dx(lane.layer)) find_dx(lane, slice, chunk);
        if (wants_weights()) add_weight_grads(lane, slice, chunk);
      });
    }
    sweep.phase([&](Lane lane, const Slice& slice) { store_state(lane, slice); });
  }

  void pack(Lane lane, const Slice& slice) const {
    const auto tensors = tensors_of(model_, call_.params, lane.layer, lane.direction);
    const auto pack_share = [&](const T* weights, Index width, Matrix<T> to) {
      const Index depth = model_.gate_width;
      const Range columns = slice.of_lane.of(width, kPanelWidth<T>);
      kernels_.pack({weights + columns.begin, width},
                    {to.data + columns.begin * depth, depth * kPanelWidth<T>},
                    {depth, columns.size()});
    };
    if (wants_dx(lane.layer)) {
      pack_share(tensors.w_ih, model_.input_size(lane.layer), work_.w_ih[lane.direction]);
    }
    pack_share(tensors.w_hh, model_.output_size, work_.w_hh[lane.direction]);
  }

  void load_state(Lane lane, const Slice& slice) const {
    const auto dhy = rows_.lane_of(call_.output_grads.dhy, lane.index, model_.output_size);
    rows_.load_state(dhy, work_.dh[lane.direction], slice.slots, slice.units);
    if (model_.cell.has_c) {
      const auto dcy = rows_.lane_of(call_.output_grads.dcy, lane.index, model_.hidden_size);
      rows_.load_state(dcy, work_.dc[lane.direction], slice.slots, slice.units);
    }
  }

  void store_state(Lane lane, const Slice& slice) const {
    const auto store = [&](const Matrices<T>& from, const Grad<State<T>>& to, Index width) {
      rows_.store_state(move_for(to.req), from[lane.direction],
                        rows_.lane_of(to.data, lane.index, width), slice.slots, slice.units);
    };
    if (wants(call_.input_grads.dhx)) store(work_.dh, call_.input_grads.dhx, model_.output_size);
    if (wants_dcx()) store(work_.dc, call_.input_grads.dcx, model_.hidden_size);
  }

  /// Brings what the chunk reads into dense rows, and packs what the weight gradients multiply.
  void gather(Lane lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const Index inputs = model_.input_size(lane.layer);
    const Index width = model_.output_size;
    const Track<const T> h =
        job_.inner_track(call_.reserve.outputs[lane.layer], d).from_column(d * width);
    const Track<const T> x = lane.layer == 0
                                 ? job_.input_track(call_.x, d)
                                 : job_.inner_track(call_.reserve.outputs[lane.layer - 1], d);
    const Track<const T> dy =
        lane.layer == model_.layers - 1
            ? job_.output_track(call_.output_grads.dy, d)
            : job_.inner_track(work_.layer_dx[lane.layer & 1], d).from_column(d * width);

    const Index count = rows_.count(chunk);
    const Range share = slice.of_lane.of(count);
    rows_.for_each_step(chunk, share, [&](Index step, Range slots, Index row) {
      rows_.gather(dy, step, slots, width, work_.dy[d].from(row));
      if (model_.cell.saved_values == 0) rows_.gather(h, step, slots, width, work_.h[d].from(row));
      if (wants_weights()) rows_.gather(x, step, slots, inputs, work_.x[d].from(row));
      if (!wants_weights() && !model_.cell.has_bypass) return;
      const Matrix<T> old_h = work_.old_h[d].from(row);
      if (step > 0) return rows_.gather(h, step - 1, slots, width, old_h);
      kernels_.copy(call_.reserve.hx[lane.index].from(slots.begin), old_h, {slots.size(), width});
    });

    if (!wants_weights() || share.empty()) return;
    const auto pack_share = [&](Matrix<const T> from, Index columns, Matrix<T> to) {
      kernels_.pack(from.from(share.begin),
                    {to.data + share.begin * kPanelWidth<T>, count * kPanelWidth<T>},
                    {share.size(), columns});
    };
    pack_share(work_.x[d], inputs, work_.packed_x[d]);
    pack_share(work_.old_h[d], width, work_.packed_old_h[d]);
  }

  void find_deltas(Lane lane, const Slice& slice, const Chunk& chunk, Index step) const {
    const Index d = lane.direction;
    const Index slot = slice.slots.begin;
    const Index row = rows_.first_row(chunk, step) + slot;
    const Matrix<const T> saved =
        model_.cell.saved_values == 0
            ? work_.h[d].from(row)
            : call_.reserve.saved[lane.index].from(step * rows_.slots() + slot);
    job_.cell.backward({slice.slots.size(), slice.units, model_.stage.units, saved,
                        work_.old_h[d].from(row), work_.dy[d].from(row), work_.dh[d].from(slot),
                        work_.dc[d].from(slot), work_.deltas[d].from(row)});
  }

  /// From a step's deltas to the gradient of the h before it.
  void carry_back(Lane lane, const Slice& slice, const Chunk& chunk, Index step) const {
    if (step == 0 && !wants(call_.input_grads.dhx)) return;
    const Stage& stage = model_.stage;
    const Index d = lane.direction;
    const Index row = rows_.first_row(chunk, step) + slice.slots.begin;
    const Matrix<T> dh = work_.dh[d].from(slice.slots.begin, slice.units.begin);
    kernels_.multiply({{slice.slots.size(), whole_panels<T>(slice.units.size())},
                       stage.width(),
                       work_.deltas[d].from(row, stage.first_delta),
                       work_.w_hh[d].data + slice.units.begin * stage.width(),
                       model_.cell.has_bypass ? dh : Matrix<T>{},
                       dh});
  }

  void find_dx(Lane lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const Range share = slice.of_rows.of(rows_.count(chunk));
    const Range columns = slice.of_units.of(model_.input_size(lane.layer), kPanelWidth<T>);
    const Matrix<T> dx = work_.x[d].from(0, columns.begin);
    kernels_.multiply({{share.size(), whole_panels<T>(columns.size())},
                       model_.gate_width,
                       work_.deltas[d].from(share.begin),
                       work_.w_ih[d].data + columns.begin * model_.gate_width,
                       {},
                       dx.from(share.begin)});

    const Track<T> to = d == 0 ? dx_track(lane.layer) : second_dx_track(lane.layer, 1);
    const auto move =
        d == 0 && lane.layer == 0 ? move_for(call_.input_grads.dx.req) : kernels_.copy;
    rows_.for_each_step(chunk, share, [&](Index step, Range slots, Index row) {
      rows_.scatter(move, dx.from(row), to.from_column(columns.begin), step, slots, columns.size());
    });
  }

  void add_second_dx(Index layer, Share share) const {
    const Chunk all = {{0, rows_.steps()}, {0, rows_.slots()}};
    const Index width = model_.input_size(layer);
    const Matrix<const T> second = {work_.second_dx, width};
    rows_.for_each_step(all, share.of(rows_.count(all)), [&](Index step, Range slots, Index) {
      rows_.scatter(kernels_.add, second.from(step * rows_.slots() + slots.begin), dx_track(layer),
                    step, slots, width);
    });
  }

  void add_weight_grads(Lane lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const Index count = rows_.count(chunk);
    const Grad<T*> flat = call_.param_grads.flat();
    const LayerParams<T> grads = flat_tensors(model_, flat.data, lane.layer, d);
    const bool adds = flat.req == GradReq::kAddTo || chunk.steps.end < rows_.steps();
    const Range share = slice.of_lane.of(model_.gate_width, kPanelWidth<T>);
    const Matrix<T> transposed = work_.transposed_deltas[d].from(share.begin);

    const auto add = [&](Index first_delta, const T* operand, Index width, T* weights, T* bias) {
      for_each_piece(share, kSlabRows, [&](Range slab) {
        const Matrix<const T> deltas = work_.deltas[d].from(0, first_delta + slab.begin);
        const Matrix<T> to = {weights + slab.begin * width, width};
        kernels_.transpose(deltas, transposed, {count, slab.size()});
        kernels_.multiply(
            {{slab.size(), width}, count, transposed, operand, adds ? to : Matrix<T>{}, to});
        kernels_.sum_rows(deltas, {count, slab.size()}, adds ? bias + slab.begin : nullptr,
                          bias + slab.begin);
      });
    };
    add(0, work_.packed_x[d].data, model_.input_size(lane.layer), grads.w_ih, grads.b_ih);
    add(model_.stage.first_delta, work_.packed_old_h[d].data, model_.output_size, grads.w_hh,
        grads.b_hh);
  }

  /// Where the gradient of a layer's input goes, as its first direction sees it.
  Track<T> dx_track(Index layer) const {
    if (layer == 0) return job_.input_track(call_.input_grads.dx.data, 0);
    return job_.inner_track(work_.layer_dx[(layer - 1) & 1], 0);
  }

  Track<T> second_dx_track(Index layer, Index direction) const {
    return job_.inner_track({work_.second_dx, model_.input_size(layer)}, direction);
  }

  typename KernelTable<T>::Move move_for(GradReq req) const {
    return req == GradReq::kAddTo ? kernels_.add : kernels_.copy;
  }

  template <class View>
  static bool wants(const Grad<View>& grad) {
    return grad.req != GradReq::kNull;
  }
  bool wants_dx(Index layer) const { return layer > 0 || wants(call_.input_grads.dx); }
  bool wants_dcx() const { return model_.cell.has_c && wants(call_.input_grads.dcx); }
  bool wants_weights() const { return wants(call_.param_grads.flat()); }

  const Job<T>& job_;
  const Model& model_;
  const Rows<T>& rows_;
  const KernelTable<T>& kernels_;
  const BackwardArguments<T>& call_;
  const BackwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
