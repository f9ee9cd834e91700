// The second half of backward: from a chunk's deltas to its share of the parameters' gradient.
// Each public function is one slice's part of a phase. Slices share out the rows of the gradient,
// never the terms of a sum, so the bits do not depend on them.
#pragma once

#include "rnnkit/detail/backward_job.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class WeightGrads {
 public:
  explicit WeightGrads(const BackwardJob<T>& shared)
      : shared_(shared),
        job_(shared.job),
        model_(job_.model),
        rows_(job_.rows),
        kernels_(job_.kernels),
        call_(shared.call),
        work_(call_.workspace) {}

  /// Packs what the weights multiplied in the chunk's rows.
  void pack_operands(Lane lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const LayerGrads<T> grads = tensors_of(model_, call_.param_grads, lane.layer, d);
    const Index count = rows_.count(chunk);
    const Range share = slice.of_lane.of(count);
    const auto pack = [&](Matrix<const T> from, Index row, Extent extent, const Matrices<T>& to) {
      kernels_.pack(from, {to[d].data + row * kPanelWidth<T>, count * kPanelWidth<T>}, extent);
    };

    const Index inputs = model_.input_size(lane.layer);
    const Track<const T> input = lane.layer == 0
                                     ? job_.input_track(call_.x, d)
                                     : job_.own_track(call_.reserve.outputs[lane.layer - 1], d);
    rows_.for_each_step(chunk, share, [&](Index step, Range slots, Index row) {
      if (wants(grads.w_ih)) {
        const Matrix<T> x = work_.x[d].from(row);
        rows_.gather(input, step, slots, inputs, x);
        if (lane.layer > 0) job_.drop(lane.layer - 1, lane, step, slots, {0, inputs}, x);
        pack(x, row, {slots.size(), inputs}, work_.packed_x);
      }
      if (wants(grads.w_hh)) {
        const Matrix<T> old_h = work_.old_h[d].from(row);
        const bool is_gathered = call_.params && model_.cell.has_bypass;  // By DataGrads::gather.
        if (!is_gathered) shared_.gather_old_h(lane, step, slots, old_h);
        pack(old_h, row, {slots.size(), model_.output_size}, work_.packed_operands[0]);
      }
      if (model_.stage_count == 2 && wants(tensor(grads, model_.stages[1].weights))) {
        pack(call_.reserve.inner[lane.index].from(step * rows_.slots() + slots.begin), row,
             {slots.size(), model_.hidden_size}, work_.packed_operands[1]);
      }
    });
  }

  void add(Lane lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const LayerGrads<T> grads = tensors_of(model_, call_.param_grads, lane.layer, d);
    add_term(lane, slice, chunk,
             {0, model_.gate_width, work_.packed_x[d].data, model_.input_size(lane.layer),
              grads.w_ih, grads.b_ih, 0, 0});
    for (Index index = 0; index < model_.stage_count; ++index) {
      const Stage& stage = model_.stages[index];
      const Grad<T*> bias = stage.weights == Param::kRecurrentWeight ? grads.b_hh : Grad<T*>{};
      add_term(lane, slice, chunk,
               {stage.first_delta, stage.width(), work_.packed_operands[index][d].data, stage.depth,
                tensor(grads, stage.weights), bias, stage.first_row,
                model_.stage_count == 1 ? 0 : model_.gate_width + stage.first_delta});
    }
    add_term(lane, slice, chunk,
             {model_.gate_width, model_.peephole_width, nullptr, 0, {}, grads.peephole, 0, 0});
  }

 private:
  /// The deltas of this many rows of the gradient are transposed at a time, and stay in L2.
  static constexpr Index kSlabRows = 96;

  /// sums = weights * operand + bias, of which some columns of the deltas are the gradient.
  struct Term {
    Index first_delta;
    Index rows;
    const T* packed_operand;
    Index width;
    Grad<T*> weights;
    Grad<T*> bias;
    Index first_row;          ///< Of both tensors.
    Index first_scratch_row;  ///< Terms that are shared out differently must not share scratch.
  };

  void add_term(Lane lane, const Slice& slice, const Chunk& chunk, const Term& term) const {
    const Index count = rows_.count(chunk);
    const bool is_first_chunk = chunk.steps.end == rows_.steps();
    const auto adds = [&](const Grad<T*>& grad) {
      return !is_first_chunk || grad.req == GradReq::kAddTo;
    };
    const Range share = slice.of_lane.of(term.rows, kPanelWidth<T>);
    const Matrix<T> transposed =
        work_.transposed_deltas[lane.direction].from(term.first_scratch_row + share.begin);

    for_each_piece(share, kSlabRows, [&](Range slab) {
      const Matrix<const T> deltas =
          shared_.deltas(lane, chunk).from(0, term.first_delta + slab.begin);
      const Index row = term.first_row + slab.begin;
      if (wants(term.weights)) {
        const Matrix<T> to = {term.weights.data + row * term.width, term.width};
        kernels_.transpose(deltas, transposed, {count, slab.size()});
        kernels_.multiply({{slab.size(), term.width},
                           count,
                           transposed,
                           term.packed_operand,
                           adds(term.weights) ? to : Matrix<T>{},
                           to});
      }
      if (wants(term.bias)) {
        T* const to = term.bias.data + row;
        kernels_.sum_rows(deltas, {count, slab.size()}, adds(term.bias) ? to : nullptr, to);
      }
    });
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
