// The second half of backward: from a chunk's deltas to its share of the parameters' gradient.
// Each public function is one slice's part of a phase. Slices share out the rows of the gradient,
// never the terms of a sum, so the bits do not depend on them.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "rnnkit/detail/drivers/backward/backward_job.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class WeightGrads {
 public:
  explicit WeightGrads(const BackwardJob<T>& job) : job_(job), model_(job.model), work_(job.work) {}

  /// Packs what the weights multiplied in the chunk's rows. The slice has gathered their old h.
  void pack_operands(const Lane& lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const LayerGrads<T> grads = tensors_of(model_, job_.given.param_grads, lane.layer, d);
    const Index count = job_.rows.count(chunk);
    const Range share = slice.of_lane.of(count);
    const auto pack = [&](const Matrices<T>& from, Index width, const Matrices<T>& to) {
      job_.kernels.copy_to_panels(
          from[d].from(share.begin),
          panels_from(to[d].data, count).from(0, share.begin * kPanelWidth<T>),
          {share.size(), width});
    };

    const Index inputs = model_.input_size(lane.layer);

    const bool wants_inner = model_.has_inner() && wants(tensor(grads, model_.stages[1].weights));

    job_.rows.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      if (wants(grads.w_ih))
        job_.gather_input({job_.given.x, job_.lower_h}, lane, patch, work_.x[d].from(row));

      if (wants_inner) {
        job_.rows.gather(job_.tape.inner.track(lane.index, lane.span), patch, model_.hidden_size,
                         work_.inner[d].from(row));
      }
    });
    if (wants(grads.w_ih)) pack(work_.x, inputs, work_.packed_x);
    if (wants(grads.w_hh)) pack(work_.old_h, model_.output_size, work_.packed_operands[0]);
    if (wants_inner) pack(work_.inner, model_.hidden_size, work_.packed_operands[1]);
  }

  /// Adds the chunk's share to every gradient that is wanted.
  void add(const Lane& lane, const Slice& slice, const Chunk& chunk) const {
    const Index d = lane.direction;
    const LayerGrads<T> grads = tensors_of(model_, job_.given.param_grads, lane.layer, d);
    const auto stage_term = [&](Index index) {
      const Stage& stage = model_.stages[index];
      const Grad<T*> bias = stage.weights == Param::kRecurrentWeight ? grads.b_hh : Grad<T*>{};
      return Term{work_.packed_operands[index][d].data, stage.depth, tensor(grads, stage.weights),
                  bias, stage.first_row};
    };
    const Term input = {work_.packed_x[d].data, model_.input_size(lane.layer), grads.w_ih,
                        grads.b_ih, 0};

    // Mostly the input and the recurrent sums are simply added, and so have the same deltas.
    const bool shares_deltas =
        model_.stages[0].first_delta == 0 && model_.stages[0].gates == model_.cell.gates;
    const Range gates = {0, model_.gate_width};
    add_terms(lane, slice, chunk, gates, {input, shares_deltas ? stage_term(0) : Term{}});
    for (Index index = shares_deltas ? 1 : 0; index < model_.stage_count; ++index) {
      const Stage& stage = model_.stages[index];
      add_terms(lane, slice, chunk, {stage.first_delta, stage.first_delta + stage.width()},
                {stage_term(index)});
    }
    // The cell has left each row's share of the peepholes' gradient, to be summed like a bias's.
    Term peepholes = {};
    peepholes.bias = grads.peephole;
    add_terms(lane, slice, chunk, {gates.end, gates.end + model_.peephole_width}, {peepholes});
  }

 private:
  /// The deltas of this many rows of the gradient are transposed at a time, and stay in L2.
  static constexpr Index kSlabRows = 96;

  /// weights * operand + bias: a part of some sums.
  struct Term {
    const T* packed_operand;
    Index width;
    Grad<T*> weights;
    Grad<T*> bias;
    Index first_row;  ///< Of both tensors.
  };

  static bool any_wants(std::initializer_list<Term> terms, Grad<T*> Term::*grad) {
    return std::any_of(terms.begin(), terms.end(),
                       [&](const Term& term) { return wants(term.*grad); });
  }

  /// For the terms of the sums whose deltas are in `columns`.
  void add_terms(const Lane& lane, const Slice& slice, const Chunk& chunk, Range columns,
                 std::initializer_list<Term> terms) const {
    const Index count = job_.rows.count(chunk);
    const bool starts_the_sum = chunk.steps.end == job_.rows.steps();
    const auto adds = [&](const Grad<T*>& grad) {
      return !starts_the_sum || grad.req == GradReq::kAddTo;
    };
    const Range share = slice.of_lane.of(columns.size(), kPanelWidth<T>);
    // Its share of the tallest term's rows is room enough for any, and is its own throughout.
    const Index tallest = work_.transposed_deltas.rows;
    const Range scratch = slice.of_lane.of(tallest, kPanelWidth<T>);
    const Matrix<T> transposed = work_.transposed_deltas[lane.direction].from(scratch.begin);

    for_each_piece(share, kSlabRows, [&](Range slab) {
      const Matrix<const T> deltas = job_.deltas(lane, chunk).from(0, columns.begin + slab.begin);
      const Extent extent = {count, slab.size()};
      T sums[kSlabRows];
      if (any_wants(terms, &Term::weights)) job_.kernels.transpose(deltas, transposed, extent);
      if (any_wants(terms, &Term::bias)) job_.kernels.sum_rows(deltas, extent, sums);
      for (const Term& term : terms) {
        const Index row = term.first_row + slab.begin;
        if (wants(term.weights)) {
          const Matrix<T> to = {term.weights.data + row * term.width, term.width};
          job_.kernels.multiply({{slab.size(), term.width},
                                 count,
                                 transposed,
                                 panels_from(term.packed_operand, count),
                                 adds(term.weights) ? to : Matrix<T>{},
                                 to});
        }
        if (wants(term.bias)) {
          const auto move = adds(term.bias) ? job_.kernels.add : job_.kernels.copy;
          move({sums, 0}, {term.bias.data + row, 0}, {1, slab.size()});
        }
      }
    });
  }

  const BackwardJob<T>& job_;
  const Model& model_;
  const BackwardLayout<T>& work_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
