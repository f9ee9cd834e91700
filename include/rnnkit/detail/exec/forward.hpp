// The forward driver, for inference and training alike.
//
//   for each segment, layer and direction:
//     pack the weights, unless they are prepacked or the rows are very few
//     for each chunk of the segment:
//       gather x into dense rows
//       input = x w_ih + b_ih, for all the chunk's rows at once
//       for each step, stage and block of units:
//         recurrent = h w_hh + b_hh
//         apply the stage's function, while that is in L1
//       scatter h to y, the layer above or the reserve
//
// Between the gather and the scatter, a custom cell takes its stages in custom_stages.hpp.
//
// A bidirectional stack takes all the segments of one layer before the next. In a wavefront, groups
// of layers run at once, each a segment behind the group below.
#pragma once

#include "rnnkit/detail/exec/custom_stages.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The loops from "for each chunk" on, for one slice of one layer direction's sequences.
template <class T>
class ForwardSteps {
 public:
  ForwardSteps(const Tensors<T>& tensors, const LayerDirection& at, Slice sequences)
      : tensors_(tensors),
        plan_(tensors.plan),
        schedule_(tensors.schedule),
        cell_(plan_.model.cell(at.layer)),
        at_(at),
        slots_(schedule_.slots_of(sequences)),
        chunk_rows_(sequences.count == 1 ? kForwardChunkRows : kForwardChunkRows / sequences.count),
        // Room for a chunk of each slice before this one, or for all their rows.
        first_row_(std::min(sequences.index * chunk_rows_ + 2 * slots_.begin,
                            schedule_.count({schedule_.all().steps, {0, slots_.begin}}))),
        states_(tensors.matrix(plan_.layout.forward.states, at.index)) {}

  void run(Team& team) const {
    if (slots_.empty()) return;
    const Range segment = at_.segment.steps;
    const Range steps = {segment.begin,
                         std::clamp(schedule_.length(slots_.begin), segment.begin, segment.end)};
    const StepRanges chunks(schedule_, {steps, slots_},
                            interval_of(chunk_rows_, slots_.size(), most_rows(plan_.batch)));
    for (Index index = 0; index < chunks.size(); ++index) {
      const Chunk chunk = {chunks[index], slots_};
      const bool is_last = index + 1 == chunks.size() && segment.end == schedule_.all().steps.end;
      for (const Slice slice : team.phase()) {
        if (index == 0) start_segment(slice);
        gather(chunk, slice);
      }
      plan_.interpreter ? run_custom(team, chunk) : run_steps(team, chunk);
      for (const Slice slice : team.phase()) {
        scatter(chunk, slice);
        if (is_last && !is_recomputing()) finish(slice);
      }
    }
  }

 private:
  /// With more rows than this, even the products of the narrowest block would leave the caches.
  static constexpr Index kMaxRows = 128;

  /// Some steps that a slice takes without waiting for another, with the same live slots.
  struct Steps {
    Range numbers;
    Range slots;
    Index row;  ///< The first in the chunk.
    Matrix<const T> old_h;
  };

  RNNKIT_NOINLINE void run_custom(Team& team, const Chunk& chunk) const {
    const ForwardArrays& arrays = plan_.layout.forward;
    Spaces<T> spaces;
    spaces[Space::kX] = chunk_rows(arrays.x);
    spaces[Space::kSideInputs] = chunk_rows(arrays.side_inputs);
    spaces[Space::kH] = chunk_rows(arrays.h);
    spaces[Space::kChunk] = chunk_rows(arrays.chunk);
    spaces[Space::kScratch] = chunk_rows(arrays.scratch);
    spaces[Space::kStates] = states_;
    spaces[Space::kStep] = matrix(arrays.step);
    CustomStages<T>(tensors_, at_, chunk, spaces).forward(team, chunk_rows(arrays.packed_x));
  }

  void run_steps(Team& team, const Chunk& chunk) const {
    const bool reversed = plan_.model.is_reversed(at_.direction);
    const bool never_waits = team.slices() == 1 && cell_.stages.size() == 1;
    const bool fuses = plan_.fused && never_waits;
    const bool fuses_input = fuses && slots_.size() == 1 && plan_.fuses_input(at_.layer);
    Steps steps = {{0, chunk.steps.begin}, slots_, 0, states_.from(slots_.begin)};
    while (steps.numbers.end < chunk.steps.end) {
      const Index first = steps.numbers.end;
      steps.slots = schedule_.live(slots_, first);
      steps.numbers = schedule_.unbroken(
          chunk.steps.block(first, never_waits ? chunk.steps.size() : 1), steps.slots, reversed);
      if (schedule_.is_any_cut(first, steps.slots, reversed)) {
        for (const Slice slice : team.phase())
          tensors_.reset(at_, first, steps.slots, slice, steps.old_h, states_);
        steps.old_h = states_.from(slots_.begin);
      }
      Matrix<const T> operand = steps.old_h;
      T* packed = input_weights(tensors_, at_).end();
      for (Index stage = 0; stage < cell_.stages.size(); ++stage) {
        const Product& product = cell_.stages[stage];
        const PackedWeights<T> weights(product, plan_.gemm_for(product), packed);
        StepOperand<T> lhs(team, weights.gemm(), operand, {steps.slots.size(), product.k},
                           lhs_room());
        for (const Slice slice : team.phase()) {
          if (steps.row == 0 && stage == 0 && !fuses_input) multiply_inputs(chunk, slice);
          if (fuses && steps.slots.size() == 1) {
            run_fused(steps, fuses_input);
          } else {
            run_stage(steps, stage, weights, lhs.packed(), slice.of(product.units, kLine<T>));
          }
        }
        operand = output_of(steps, stage);
        packed = weights.end();
      }
      steps.old_h = operand.from((steps.numbers.size() - 1) * steps.slots.size());
      steps.row += steps.numbers.size() * steps.slots.size();
    }
  }

  void run_stage(const Steps& steps, Index stage, const PackedWeights<T>& weights,
                 Matrix<const T> lhs, Range units) const {
    const Product& product = cell_.stages[stage];
    const Gemm<T>& gemm = weights.gemm();
    const auto function = plan_.stages[stage].forward;
    const Matrix<T> recurrent =
        matrix(plan_.layout.forward.step).from(slots_.begin, units.begin * product.gates);

    for (Index row = 0; row < steps.slots.size(); row += kMaxRows) {
      ForwardArgs<T> args;
      point_at(steps, stage, row, args);
      args.units = units;
      args.recurrent = recurrent;
      GemmArgs<T> multiply = weights.times(args.rows, lhs.from(row), units, recurrent);
      const Index size =
          plan_.is_unpacked ? units.size() : weights.units_per_block(args.rows, units.size());
      const Index blocks = size >= units.size() ? 1 : ceil_div(units.size(), size);

      for (Index step = steps.numbers.begin; step < steps.numbers.end; ++step) {
        if (step > steps.numbers.begin)
          move_on(step, steps.slots.size(), row, gemm, multiply, args);
        for (Index turn = 0; turn < blocks; ++turn) {
          if (blocks > 1) {
            // Every other step takes the blocks in reverse, and starts with weights that are in L2.
            const bool is_even = (tensors_.args.steps_before + step) % 2 == 0;
            args.units =
                units.block(units.begin + (is_even ? turn : blocks - 1 - turn) * size, size);
            multiply = weights.times(args.rows, multiply.lhs, args.units, recurrent);
          }
          multiply_forward(tensors_, at_, product, weights, args.units, multiply);
          function(args);
        }
      }
    }
  }

  void run_fused(const Steps& steps, bool with_input) const {
    const ForwardArrays& arrays = plan_.layout.forward;
    FusedArgs<T> args = fused_args(tensors_, at_, states_.row(slots_.begin));
    args.steps = steps.numbers.size();
    args.x = chunk_rows(with_input ? arrays.x : arrays.chunk).from(steps.row);
    if (!with_input) args.input_weights = nullptr;
    args.old_h = steps.old_h.data;
    args.output = chunk_rows(arrays.h).from(steps.row);
    plan_.fused(args);
  }

  /// h, or the operand of the next stage. Training saves that, so there it goes straight to its
  /// place.
  RNNKIT_INLINE Matrix<T> output_of(const Steps& steps, Index stage) const {
    if (stage + 1 == cell_.stages.size()) return chunk_rows(plan_.layout.forward.h).from(steps.row);
    const Product& next = cell_.stages[stage + 1];
    return plan_.layout.is_saving
               ? saved_at(steps.numbers.begin, 0).from(0, next.saved_operand.column)
               : matrix(plan_.layout.forward.step).from(slots_.begin, next.operand.column);
  }

  /// Fills in the arguments for a block of the first step's rows, from `row` on.
  RNNKIT_INLINE void point_at(const Steps& steps, Index stage, Index row,
                              ForwardArgs<T>& args) const {
    const MemoryLayout<T>& layout = plan_.layout;
    args.rows = std::min(steps.slots.size() - row, kMaxRows);
    args.all_units = cell_.stages[stage].units;
    args.options = &plan_.options[at_.direction];
    args.vectors = matrix(layout.vectors).data;
    args.old_h = steps.old_h.from(row);
    args.input = chunk_rows(layout.forward.chunk).from(steps.row + row);
    args.input_gates = cell_.inputs[0].gates;
    args.recurrent_gates = cell_.stages[stage].gates;
    args.output = output_of(steps, stage).from(row);
    args.states = states_.from(slots_.begin + row, whole_lines<T>(cell_.states[0]));
    args.saved = layout.is_saving ? saved_at(steps.numbers.begin, row) : Matrix<T>{};
  }

  /// To the next step of a cell with one stage. A small model's step takes less time than
  /// point_at(), so this moves only the pointers.
  RNNKIT_INLINE void move_on(Index step, Index live, Index row, const Gemm<T>& gemm,
                             GemmArgs<T>& multiply, ForwardArgs<T>& args) const {
    args.old_h.data = args.output.data;
    args.old_h.stride = args.output.stride;
    args.output.data = args.output.row(live);
    args.input.data = args.input.row(live);
    if (args.saved.data) args.saved.data = saved_at(step, row).data;
    if (gemm.pack_lhs) {
      gemm.pack_lhs({args.old_h, {args.rows, multiply.k}}, lhs_room().from(row));
    } else {
      multiply.lhs.data = args.old_h.data;
      multiply.lhs.stride = args.old_h.stride;
    }
  }

  void multiply_inputs(const Chunk& chunk, Slice slice) const {
    const Product& product = cell_.inputs[0];
    const PackedWeights<T> weights = input_weights(tensors_, at_);
    const Range units = slice.of(product.units, kLine<T>);
    const auto& arrays = plan_.layout.forward;
    const GemmArgs<T> args =
        weights.times(schedule_.count(chunk),
                      weights.gemm().lhs(chunk_rows(arrays.x), chunk_rows(arrays.packed_x)), units,
                      chunk_rows(arrays.chunk).from(0, units.begin * product.gates));
    if (product.weights == kNone)
      return weights.add_to_gates(units, args, plan_.kernels->copy, plan_.kernels->add);
    multiply_forward(tensors_, at_, product, weights, units, args);
  }

  /// Takes up the states from which the segment starts, and saves them for backward.
  void start_segment(Slice slice) const {
    if (at_.segment.index == 0 && !is_recomputing())
      tensors_.load_states(at_, slots_, slice, states_);
    for (Index state = 0; state < plan_.layout.checkpoints.size(); ++state) {
      const Matrix<T> ours = tensors_.state_in(states_, state);
      const Matrix<T> checkpoint = tensors_.checkpoint(at_, state);
      tensors_.copy(is_recomputing() ? checkpoint : ours, is_recomputing() ? ours : checkpoint,
                    slots_, tensors_.units_of(state, slice));
    }
  }

  void gather(const Chunk& chunk, Slice slice) const {
    const ForwardArrays& arrays = plan_.layout.forward;
    const ChunkRows some = {chunk, slice.of(schedule_.count(chunk))};
    const Matrix<T> x = chunk_rows(arrays.x);
    tensors_.gather_input(at_, some, {0, cell_.x_width}, x);
    if (plan_.interpreter)
      return tensors_.gather_side_inputs(at_, some, chunk_rows(arrays.side_inputs));
    if (const auto pack_lhs = plan_.gemm_for(cell_.inputs[0]).pack_lhs) {
      pack_lhs({x.from(some.rows.begin),
                {some.rows.size(), cell_.x_width},
                {},
                input_weights(tensors_, at_).operand_factors()},
               chunk_rows(arrays.packed_x).from(some.rows.begin));
    }
  }

  /// Hands a chunk's outputs on, and keeps each sequence's last h.
  void scatter(const Chunk& chunk, Slice slice) const {
    if (chunk.steps.empty()) return;
    const MemoryLayout<T>& layout = plan_.layout;
    const Index first_step = at_.segment.steps.begin;
    if (layout.is_saving)
      scatter(chunk, slice, tensors_.view(layout.saved_h, at_.index, first_step));
    if (is_last_layer() && at_.direction == 1 && layout.forward.second_y.count > 0) {
      scatter(chunk, slice, tensors_.view(layout.forward.second_y, 0, 0, /*reversed=*/true));
    } else if (is_last_layer()) {
      scatter(chunk, slice, tensors_.output_view(tensors_.args.y, at_.direction));
    } else if (!layout.is_saving) {
      scatter(chunk, slice, tensors_.lower_h(at_.index, at_.segment));
    }

    const Matrix<const T> h = chunk_rows(layout.forward.h);
    const Index live = schedule_.live(slots_, chunk.steps.begin).end;
    for (Range ending = {0, slots_.begin}; ending.end < live;) {
      const Index step = std::min(schedule_.length(ending.end), chunk.steps.end) - 1;
      ending = {ending.end, schedule_.live(slots_, step).end};
      tensors_.copy(h.from(schedule_.first_row(chunk, step)), states_.from(slots_.begin),
                    {ending.begin - slots_.begin, ending.end - slots_.begin},
                    tensors_.units_of(0, slice));
    }
  }

  RNNKIT_INLINE void scatter(const Chunk& chunk, Slice slice, const SequenceView<T>& to) const {
    const Range units = tensors_.units_of(0, slice);
    tensors_.rows.scatter(
        plan_.kernels->copy, chunk_rows(plan_.layout.forward.h).from(0, units.begin),
        {chunk, {0, schedule_.count(chunk)}}, units.size(), to.from_column(units.begin));
  }

  /// Stores the last states, and zeroes the padding of y.
  void finish(Slice slice) const {
    tensors_.store_states(at_, slots_, slice, states_);
    if (!is_last_layer() || !schedule_.has_lengths()) return;
    if (at_.direction == 1 && plan_.model.config.sum_directions) return;
    const Range units = tensors_.units_of(0, slice);
    tensors_.rows.zero_padding(
        tensors_.output_view(tensors_.args.y, at_.direction).from_column(units.begin), slots_,
        plan_.batch.seq_length, units.size());
  }

  bool is_last_layer() const { return at_.layer == plan_.model.layers - 1; }
  /// Backward runs a segment again from its checkpoint.
  bool is_recomputing() const { return plan_.pass == Pass::kBackward; }

  RNNKIT_INLINE Matrix<T> matrix(const Array& array) const {
    return tensors_.matrix(array, at_.index);
  }
  /// These sequences' part of an array for a chunk's rows.
  RNNKIT_INLINE Matrix<T> chunk_rows(const Array& array) const {
    return matrix(array).from(first_row_);
  }
  RNNKIT_INLINE Matrix<T> lhs_room() const {
    return matrix(plan_.layout.forward.packed_lhs).from(slots_.begin);
  }
  RNNKIT_INLINE Matrix<T> saved_at(Index step, Index row) const {
    return tensors_.rows_at(plan_.layout.saved, at_.index, at_.segment.steps.begin, step)
        .from(slots_.begin + row);
  }

  const Tensors<T>& tensors_;
  const Plan<T>& plan_;
  const Schedule& schedule_;
  const CellSpec& cell_;
  const LayerDirection& at_;
  const Range slots_;
  const Index chunk_rows_;
  const Index first_row_;
  const Matrix<T> states_;
};

template <class T>
void forward_segment(Team& team, const Tensors<T>& tensors, Range layers, const Segment& segment) {
  const Plan<T>& plan = tensors.plan;
  const Index phases = most_phases(segment.steps);
  for (Index layer = layers.begin; layer < layers.end; ++layer) {
    for (const Slice part : team.split(plan.partition.directions, 4 * phases)) {
      const Range directions = part.of(plan.model.directions);
      for (Index direction = directions.begin; direction < directions.end; ++direction) {
        const LayerDirection at = {layer, direction, layer * plan.model.directions + direction,
                                   segment};
        if (segment.packs) pack_forward(team, tensors, at);
        for (const Slice sequences : team.split(plan.partition.sequences, phases))
          ForwardSteps<T>(tensors, at, sequences).run(team);
      }
    }
  }
}

/// The program of the forward calls.
template <class T>
struct Forward {
  void run(Team& team) const {
    const Plan<T>& plan = tensors.plan;
    const Index together = plan.model.layers_per_segment();
    const Index groups = plan.partition.layers;
    const StepRanges segments(tensors.schedule, tensors.schedule.all(), plan.layout.segments);
    for (Index layer = 0; layer < plan.model.layers; layer += together) {
      for (Index wave = 0; wave < segments.size() + groups - 1; ++wave) {
        for (const Slice group : team.split(groups, /*phases=*/0)) {
          const Index index = wave - group.index;
          if (index < 0 || index >= segments.size()) continue;
          const Range layers = group.of(together);
          const bool packs =
              plan.pass != Pass::kPrepacked && (index == 0 || plan.layout.layers_packed < together);
          forward_segment(team, tensors, {layer + layers.begin, layer + layers.end},
                          {index, segments[index], packs});
        }
      }
    }
    if (!plan.model.config.sum_directions) return;
    for (const Slice slice : team.phase()) {
      tensors.add_rows(plan.layout.forward.second_y, slice, plan.model.h_width(),
                       tensors.output_view(tensors.args.y, 0));
    }
  }

  const Tensors<T>& tensors;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
