// The stages of a custom cell over one chunk, which both drivers hand to this file.
//
// Its functions may reach across a row. So threads share out a product by its columns, and then a
// function by its rows.
#pragma once

#include "rnnkit/detail/exec/products.hpp"
#include "rnnkit/detail/exec/step_operand.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class CustomStages {
 public:
  /// `spaces` start at the chunk's first row, and at slot 0.
  CustomStages(const Tensors<T>& tensors, const LayerDirection& at, const Chunk& chunk,
               const Spaces<T>& spaces)
      : tensors_(tensors),
        plan_(tensors.plan),
        schedule_(tensors.schedule),
        cell_(plan_.model.cell(at.layer)),
        at_(at),
        chunk_(chunk),
        spaces_(spaces) {
    spaces_[Space::kVectors] = {tensors.matrix(plan_.layout.vectors, at.index).data, 0};
    spaces_[Space::kConstants] = {plan_.model.config.custom_cell->template parts<T>().constants, 0};
  }

  /// `packed_x` is room to pack the operand of an input product.
  RNNKIT_NOINLINE void forward(Team& team, Matrix<T> packed_x) const {
    const Index rows = schedule_.count(chunk_);
    if (rows == 0) return;
    T* weights = forward_weights(tensors_, at_);
    for (const Stage& stage : cell_.inputs)
      weights = forward_stage(team, stage, weights, {spaces_, rows, packed_x});
    if (has_step_product()) return forward_steps(team, weights);
    for (const Slice slice : team.phase()) {
      if (Team alone; slice.index == 0) forward_steps(alone, weights);
    }
  }

  /// Leaves the gradient of x in its space, if `finds_dx`.
  RNNKIT_NOINLINE void backward(Team& team, bool finds_dx) const {
    const Index live = schedule_.live(chunk_.slots, chunk_.steps.begin).size();
    for (const Slice sequences : team.split(plan_.partition.sequences, most_phases(chunk_.steps))) {
      if (has_step_product()) {
        backward_steps(team, sequences.of(live));
        continue;
      }
      for (const Slice slice : team.phase()) {
        if (Team alone; slice.index == 0) backward_steps(alone, sequences.of(live));
      }
    }
    const Rows all = {spaces_, schedule_.count(chunk_), packed_grads()};
    for (Index index = cell_.inputs.size() - 1; index >= 0; --index) {
      const Stage& stage = cell_.inputs[index];
      run(team, stage.backward, all);
      if (finds_dx || !stage.is_only_for_dx) find_d_operand(team, stage, all, plan_.partition);
    }
  }

 private:
  /// The rows in hand.
  struct Rows {
    Spaces<T> spaces;
    Index count;
    Matrix<T> room;  ///< To pack them as an lhs.
    bool is_odd_step = false;
  };

  /// Without one, a step is too short to share out, and one thread takes them all.
  bool has_step_product() const { return cell_.most_step_k > 0; }

  void forward_steps(Team& team, T* first_weights) const {
    const Index first_slot = chunk_.slots.begin;
    const Matrix<T> room = tensors_.matrix(plan_.layout.forward.packed_lhs, at_.index);
    Rows rows = {spaces_, 0, room.from(first_slot)};
    point_at(rows.spaces, first_slot, 0);
    const Matrix<T> states = rows.spaces[Space::kStates];
    Matrix<T>& old_h = rows.spaces[Space::kOldH] = states;

    for (Index step = chunk_.steps.begin; step < chunk_.steps.end; ++step) {
      const Range slots = schedule_.live(chunk_.slots, step);
      rows.count = slots.size();
      rows.is_odd_step = (tensors_.args.steps_before + step) % 2 == 1;
      if (schedule_.is_any_cut(step, slots, plan_.model.is_reversed(at_.direction))) {
        for (const Slice slice : team.phase())
          tensors_.reset(at_, step, slots, slice, old_h, spaces_[{Space::kStates, 0}]);
        old_h = states;
      }
      if (plan_.layout.is_saving) {
        rows.spaces[Space::kSaved] =
            tensors_.rows_at(plan_.layout.saved, at_.index, at_.segment.steps.begin, step)
                .from(first_slot);
      }
      T* weights = first_weights;
      for (const Stage& stage : cell_.stages) weights = forward_stage(team, stage, weights, rows);
      old_h = rows.spaces[Space::kH];
      for (const Space space : {Space::kX, Space::kSideInputs, Space::kH, Space::kChunk})
        rows.spaces[space] = rows.spaces[space].from(rows.count);
    }
  }

  /// Returns the packed weights of the next stage.
  T* forward_stage(Team& team, const Stage& stage, T* packed, const Rows& rows) const {
    if (stage.rows() > 0) {
      const PackedWeights<T> weights(stage, plan_.gemm_for(stage), packed);
      StepOperand<T> lhs(team, weights.gemm(), rows.spaces[stage.operand], {rows.count, stage.k},
                         rows.room, weights.operand_factors());
      for (const Slice slice : team.phase())
        multiply(stage, weights, lhs.packed(), rows, slice.of(stage.units, kLine<T>));
      packed = weights.end();
    }
    run(team, stage.forward, rows);
    return packed;
  }

  /// Every other step takes the blocks of weights in reverse, starting with those in L2.
  void multiply(const Stage& stage, const PackedWeights<T>& weights, Matrix<const T> lhs,
                const Rows& rows, Range units) const {
    const Index size = stage.is_input || plan_.is_unpacked
                           ? units.size()
                           : weights.units_per_block(1, units.size());
    const Index blocks = size >= units.size() ? 1 : ceil_div(units.size(), size);
    for (Index turn = 0; turn < blocks; ++turn) {
      const Range some =
          units.block(units.begin + (rows.is_odd_step ? blocks - 1 - turn : turn) * size, size);
      const Matrix<T> result = rows.spaces[stage.result].from(0, some.begin);
      multiply_forward(tensors_, at_, stage, weights, some,
                       weights.times(rows.count, lhs, some, result));
    }
  }

  void backward_steps(Team& team, Range own) const {
    if (own.empty()) return;
    const Partition by_units = {1, 1, team.slices()};
    for (Index step = std::min(chunk_.steps.end, schedule_.length(own.begin)) - 1;
         step >= chunk_.steps.begin; --step) {
      const Range slots = schedule_.live(own, step);
      Rows rows = {spaces_, slots.size(), packed_grads().from(own.begin)};
      point_at(rows.spaces, own.begin, schedule_.first_row(chunk_, step) + own.begin);
      rows.spaces[Space::kScratch] = rows.spaces[Space::kScratch].from(own.begin);
      for (Index index = cell_.stages.size() - 1; index >= 0; --index) {
        run(team, cell_.stages[index].backward, rows);
        find_d_operand(team, cell_.stages[index], rows, by_units);
      }
      if (!schedule_.is_any_cut(step, slots, plan_.model.is_reversed(at_.direction))) continue;
      for (const Slice slice : team.phase())
        tensors_.cut_states(at_, step, slots, slice, spaces_[{Space::kStates, 0}]);
    }
  }

  void find_d_operand(Team& team, const Stage& stage, const Rows& rows,
                      const Partition& parts) const {
    if (stage.d_operand.space == Space::kAbsent) return;
    StepOperand<T> lhs(team, plan_.gemm_for(stage), rows.spaces[{Space::kChunk, stage.first_grad}],
                       {rows.count, stage.rows()}, rows.room);
    for (const Slice slice : team.phase()) {
      const auto [some, columns] = share_of<T>(parts, slice, {rows.count, stage.k});
      multiply_backward<T>(
          tensors_, at_, stage, columns,
          {some.size(), lhs.packed().from(some.begin),
           rows.spaces[stage.d_operand].from(some.begin), stage.adds_to_d_operand});
    }
  }

  void run(Team& team, const Program& program, const Rows& rows) const {
    if (program.begin == program.end) return;
    for (const Slice slice : team.phase())
      plan_.interpreter(program, rows.spaces, slice.of(rows.count));
  }

  /// Moves on to a slot, and to its row of the chunk.
  static void point_at(Spaces<T>& spaces, Index slot, Index row) {
    for (const Space space : {Space::kStates, Space::kStep})
      spaces[space] = spaces[space].from(slot);
    for (const Space space : {Space::kX, Space::kSideInputs, Space::kOldH, Space::kH, Space::kDy,
                              Space::kSaved, Space::kChunk})
      spaces[space] = spaces[space].from(row);
  }

  Matrix<T> packed_grads() const {
    return tensors_.matrix(plan_.layout.backward.packed_grads, at_.index);
  }

  const Tensors<T>& tensors_;
  const Plan<T>& plan_;
  const Schedule& schedule_;
  const CellSpec& cell_;
  const LayerDirection& at_;
  const Chunk chunk_;
  Spaces<T> spaces_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
