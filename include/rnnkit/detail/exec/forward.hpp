// The forward driver, for inference and training alike, and for every cell.
//
//   for each segment, layer and direction:
//     pack the weights, unless they are prepacked or the rows are very few
//     for each chunk of the segment:
//       gather x into dense rows, unless it has them
//       for each input stage, over all the chunk's rows:
//         input = x w_ih + b_ih, and then any function
//       for each step:
//         for each stage, and each block of its units:
//           recurrent = h w_hh + b_hh
//           apply the stage's function, while that is in L1
//       scatter h to y, the layer above or the reserve
//
// A bidirectional stack takes all the segments of one layer before the next. In a wavefront, groups
// of layers run at once, each a segment behind the group below.
#pragma once

#include "rnnkit/detail/exec/forward_stage.hpp"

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
        chunk_rows_(forward_chunk_rows(plan_.batch.batch_size, sequences.count)),
        // Each slice before this one has a chunk's rows, or all its rows if those are fewer.
        first_row_(std::min(sequences.index * chunk_rows_ + 2 * slots_.begin,
                            schedule_.count({schedule_.all().steps, {0, slots_.begin}}))),
        states_(by_slot(arrays_.states)) {}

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
      StageArgs<T> args = first_step_args(chunk);
      const Matrix<T> h = args.spaces[Space::kH];
      for (const Slice slice : team.phase()) {
        if (index == 0) start_segment(slice);
        gather(chunk, slice, args.spaces);
      }
      if (!chunk.steps.empty()) run_stages(team, chunk, args);
      for (const Slice slice : team.phase()) {
        scatter(chunk, slice, h);
        if (is_last && !is_recomputing()) finish(slice);
      }
    }
  }

 private:
  /// Row 0 of each space is for the first of these slots, at a chunk's first step.
  RNNKIT_INLINE StageArgs<T> first_step_args(const Chunk& chunk) const {
    StageArgs<T> args = tensors_.stage_args(at_);
    // Functions read and write whole lines, and those of a custom cell may read x.
    const bool reads_beyond_x = plan_.model.is_custom() && cell_.x_width % kLine<T> != 0;
    const Matrix<T> x = reads_beyond_x ? Matrix<T>{} : tensors_.input_in_place(at_, chunk);
    const Matrix<T> h =
        keeps_h() ? tensors_.rows.in_place(kept_h(), chunk, whole_lines<T>(cell_.states[0]))
                  : Matrix<T>{};
    args.spaces[Space::kX] = x.data ? x : chunk_rows(arrays_.x);
    args.spaces[Space::kSideInputs] = chunk_rows(arrays_.side_inputs);
    args.spaces[Space::kChunk] = chunk_rows(arrays_.chunk);
    args.spaces[Space::kScratch] = chunk_rows(arrays_.scratch);
    args.spaces[Space::kH] = h.data ? h : chunk_rows(arrays_.h);
    args.spaces[Space::kOldH] = states_.from(slots_.begin);
    args.spaces[Space::kStates] = states_.from(slots_.begin);
    args.spaces[Space::kStep] = by_slot(arrays_.step).from(slots_.begin);
    return args;
  }

  void run_stages(Team& team, const Chunk& chunk, StageArgs<T>& args) const {
    const bool may_fuse = plan_.kernels.cell.fused && team.slices() == 1;
    const bool fuses_input = may_fuse && slots_.size() == 1 && plan_.fuses_input(at_.layer);
    T* packed = packed_weights(tensors_, at_);
    args.fused = {0, fuses_input ? packed : nullptr, nullptr, {}, 0};
    if (fuses_input) {
      packed = weights_of(tensors_, at_, cell_.inputs[0], packed).end();
    } else {
      ForwardStage<T> runner(team, tensors_, at_, args, chunk_rows(arrays_.packed_x));
      for (const Stage& stage : cell_.inputs)
        packed = runner.run(stage, packed, schedule_.count(chunk), 0);
    }
    args.fused.weights = packed;
    // Without a product, a step is too short to share out.
    team.share_if(cell_.most_step_k > 0,
                  [&](Team& sharers) { run_steps(sharers, chunk.steps, packed, may_fuse, args); });
  }

  /// `packed` is where the weights of a step's first stage are.
  void run_steps(Team& team, Range steps, T* packed, bool may_fuse, StageArgs<T>& args) const {
    const bool reversed = plan_.model.is_reversed(at_.direction);
    ForwardStage<T> runner(team, tensors_, at_, args,
                           by_slot(arrays_.packed_lhs).from(slots_.begin));
    Spaces<T>& spaces = args.spaces;
    for (Index step = steps.begin, taken = 1; step < steps.end; step += taken) {
      const Range slots = schedule_.live(slots_, step);
      if (schedule_.is_any_cut(step, slots, reversed)) {
        for (const Slice slice : team.phase())
          tensors_.reset(at_, step, slots, slice, spaces[Space::kOldH], states_);
        spaces[Space::kOldH] = spaces[Space::kStates];
      }
      if (plan_.layout.is_saving) spaces[Space::kSaved] = saved_at(step);

      const bool fuses = may_fuse && slots.size() == 1;
      taken = fuses ? schedule_.unbroken({step, steps.end}, slots, reversed).size() : 1;
      if (fuses) {
        args.units = {0, cell_.states[0]};
        args.fused.steps = taken;
        plan_.kernels.cell.fused(args);
      } else {
        T* weights = packed;
        for (const Stage& stage : cell_.stages)
          weights = runner.run(stage, weights, slots.size(), step);
      }

      spaces[Space::kOldH] = spaces[Space::kH].from((taken - 1) * slots.size());
      spaces.template skip<Space::kX, Space::kSideInputs, Space::kChunk, Space::kH>(taken *
                                                                                    slots.size());
    }
  }

  /// Takes up the states from which the segment starts, and saves them for backward.
  void start_segment(Slice slice) const {
    if (at_.segment.index == 0 && !is_recomputing())
      tensors_.load_states(tensors_.args.initial_states, at_, slots_, slice, states_);
    for (Index state = 0; state < plan_.layout.checkpoints.size(); ++state) {
      const Matrix<T> ours = tensors_.state_in(states_, state);
      const Matrix<T> checkpoint = tensors_.checkpoint(at_, state);
      tensors_.copy(is_recomputing() ? checkpoint : ours, is_recomputing() ? ours : checkpoint,
                    slots_, tensors_.units_of(state, slice));
    }
  }

  RNNKIT_INLINE void gather(const Chunk& chunk, Slice slice, const Spaces<T>& to) const {
    const ChunkRows some = {chunk, slice.of(schedule_.count(chunk))};
    if (to[Space::kX].data == chunk_rows(arrays_.x).data)
      tensors_.gather_input(at_, some, {0, cell_.x_width}, to[Space::kX]);
    if (cell_.side_width > 0) tensors_.gather_side_inputs(at_, some, to[Space::kSideInputs]);
  }

  /// Hands a chunk's outputs on, and keeps each sequence's last h.
  void scatter(const Chunk& chunk, Slice slice, Matrix<T> h) const {
    if (chunk.steps.empty()) return;
    const Range units = tensors_.units_of(0, slice);
    const auto scatter_to = [&](const SequenceView<T>& to) {
      tensors_.rows.scatter(plan_.kernels.copy, h.from(0, units.begin),
                            {chunk, {0, schedule_.count(chunk)}}, units.size(),
                            to.from_column(units.begin));
    };
    if (keeps_h() && h.data == chunk_rows(arrays_.h).data) scatter_to(kept_h());
    if (is_last_layer()) scatter_to(output());

    const Index live = schedule_.live(slots_, chunk.steps.begin).end;
    for (Range ending = {0, slots_.begin}; ending.end < live;) {
      const Index step = std::min(schedule_.length(ending.end), chunk.steps.end) - 1;
      ending = {ending.end, schedule_.live(slots_, step).end};
      tensors_.copy(h.from(schedule_.first_row(chunk, step)), states_.from(slots_.begin),
                    {ending.begin - slots_.begin, ending.end - slots_.begin}, units);
    }
  }

  /// Whether h is kept in the call's own buffers, for backward or for the layer above.
  bool keeps_h() const { return plan_.layout.is_saving || !is_last_layer(); }
  SequenceView<T> kept_h() const {
    return plan_.layout.is_saving
               ? tensors_.view(plan_.layout.saved_h, at_.index, at_.segment.steps.begin)
               : tensors_.lower_h(at_.index, at_.segment);
  }

  /// Where the last layer's h goes.
  SequenceView<T> output() const {
    if (at_.direction == 1 && arrays_.second_y.count > 0)
      return tensors_.view(arrays_.second_y, 0, 0, /*reversed=*/true);
    return tensors_.output_view(tensors_.args.y, at_.direction);
  }

  /// Stores the final states, and zeroes the padding of y.
  void finish(Slice slice) const {
    tensors_.store_states(states_, at_, slots_, slice, tensors_.args.final_states);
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
  /// An array to index by slot. It has 2 N rows, and each slice's are moved down by its first slot,
  /// since a core that prefetches past its own rows would take lines from the next at every step.
  RNNKIT_INLINE Matrix<T> by_slot(const Array& array) const {
    return matrix(array).from(slots_.begin);
  }
  /// These sequences' part of an array for a chunk's rows.
  RNNKIT_INLINE Matrix<T> chunk_rows(const Array& array) const {
    return matrix(array).from(first_row_);
  }
  RNNKIT_INLINE Matrix<T> saved_at(Index step) const {
    return tensors_.rows_at(plan_.layout.saved, at_.index, at_.segment.steps.begin, step)
        .from(slots_.begin);
  }

  const Tensors<T>& tensors_;
  const Plan<T>& plan_;
  const Schedule& schedule_;
  const CellSpec& cell_;
  const LayerDirection& at_;
  const ForwardArrays& arrays_ = plan_.layout.forward;
  const Range slots_;
  const Index chunk_rows_;
  const Index first_row_;
  const Matrix<T> states_;  ///< By slot.
};

template <class T>
void forward_segment(Team& team, const Tensors<T>& tensors, Range layers, const Segment& segment) {
  const Plan<T>& plan = tensors.plan;
  const Index phases = most_phases(segment.steps);
  for (Index layer = layers.begin; layer < layers.end; ++layer) {
    for (const Slice part : team.split(team.partition().directions, 4 * phases)) {
      const Range directions = part.of(plan.model.directions);
      for (Index direction = directions.begin; direction < directions.end; ++direction) {
        const LayerDirection at = {layer, direction, layer * plan.model.directions + direction,
                                   segment};
        if (segment.packs) pack_forward(team, tensors, at);
        for (const Slice sequences : team.split(team.partition().sequences, phases))
          ForwardSteps<T>(tensors, at, sequences).run(team);
      }
    }
  }
}

/// The driver of the forward calls.
template <class T>
struct Forward {
  void run(Team& team) const {
    const Plan<T>& plan = tensors.plan;
    const Index together = plan.model.layers_per_segment();
    const Index groups = team.partition().layers;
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
