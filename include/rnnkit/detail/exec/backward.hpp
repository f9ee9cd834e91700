// The backward driver. backward_data leaves out the last line, and backward_weights all the others.
//
//   for each segment, from the last:
//     with checkpoints, run the forward driver over it again
//     for each layer, from the last, and each direction:
//       pack the weights
//       for each chunk of the segment, from the last:
//         for each step and stage, from the last:
//           grads = the stage's backward function, from dy and dh
//           dh = grads w_hh
//         dx = grads w_ih                        for all the chunk's rows at once,
//         dw += transpose(grads) [x, old h]      while the grads are in cache
//
// A custom cell takes its steps and finds dx in custom_stages.hpp.
//
// A bidirectional stack takes all the segments of one layer before the next.
#pragma once

#include "rnnkit/detail/exec/forward.hpp"
#include "rnnkit/detail/exec/weight_grads.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Where the gradient of a layer's input goes, as its first direction sees it.
template <class T>
SequenceView<T> dx_view(const Tensors<T>& tensors, Index layer, Index first_step) {
  if (layer == 0) return tensors.input_view(tensors.args.dx.data, 0);
  return tensors.view(tensors.plan.layout.backward.lower_dy, layer - 1, first_step);
}

/// The loops from "pack the weights" on, for one layer direction.
template <class T>
class BackwardSteps {
 public:
  BackwardSteps(const Tensors<T>& tensors, const LayerDirection& at, bool finds_dx)
      : tensors_(tensors),
        plan_(tensors.plan),
        schedule_(tensors.schedule),
        cell_(plan_.model.cell(at.layer)),
        at_(at),
        weight_grads_(tensors, at),
        finds_grads_(plan_.pass != Pass::kBackwardWeights),
        finds_dx_(finds_grads_ && finds_dx) {}

  void run(Team& team) const {
    if (!finds_grads_ && !weight_grads_.wants_any()) return;
    const Range slots = schedule_.all().slots;
    if (finds_grads_) {
      for (const Slice slice : team.phase()) start_segment(slice);
    }
    const StepRanges chunks(schedule_, {at_.segment.steps, slots}, arrays_.chunks);
    for (Index index = chunks.size() - 1; index >= 0; --index)
      run_chunk(team, {chunks[index], slots});
    if (finds_grads_ && at_.segment.index == 0) {
      for (const Slice slice : team.phase()) finish(slice);
    }
  }

 private:
  /// One stage of one step, for the live ones among some slots.
  struct StepStage {
    Index step;
    Index stage;
    Range slots;
    Index row;  ///< Their first in the chunk.
    Matrix<T> grads;
  };

  void run_chunk(Team& team, const Chunk& chunk) const {
    const Index rows = schedule_.count(chunk);
    const Matrix<T> grads =
        tensors_.rows_at(arrays_.grads, at_.index, chunk.steps.begin, chunk.steps.begin);
    for (const Slice slice : team.phase()) {
      const ChunkRows some = {chunk, slice.of(rows)};
      if (finds_grads_) gather_dy(some);
      if (plan_.interpreter) tensors_.gather_side_inputs(at_, some, matrix(arrays_.side_inputs));
      if (functions_read_old_h()) gather_old_h(chunk, slice);
    }
    const Spaces<T> spaces = spaces_for(chunk);
    if (finds_grads_ && rows > 0 && plan_.interpreter) {
      CustomStages<T>(tensors_, at_, chunk, with_gradients(spaces, grads))
          .backward(team, finds_dx_);
    } else if (finds_grads_ && rows > 0) {
      run_builtin(team, chunk, grads);
    }
    if (weight_grads_.wants_any()) {
      for (const Slice slice : team.phase()) {
        weight_grads_.balance(grads, rows, slice);
        gather_operands(chunk, slice);
      }
      for (const Slice slice : team.phase()) weight_grads_.pack_operands(spaces, rows, slice);
    }
    for (const Slice slice : team.phase()) {
      if (finds_dx_) find_dx(chunk, grads, slice);
      if (tensors_.args.side_grads.count > 0) scatter_side_grads(chunk, grads, slice);
      weight_grads_.add(chunk, grads, spaces, slice);
    }
  }

  /// The values of the forward pass.
  Spaces<T> spaces_for(const Chunk& chunk) const {
    const Index saved_row = schedule_.first_row(chunk.steps.begin) - first_saved_row_;
    Spaces<T> spaces;
    spaces[Space::kX] = matrix(arrays_.x);
    spaces[Space::kSideInputs] = matrix(arrays_.side_inputs);
    spaces[Space::kOldH] = matrix(arrays_.old_h);
    spaces[Space::kSaved] = matrix(plan_.layout.saved).from(saved_row);
    spaces[Space::kH] = matrix(plan_.layout.saved_h).from(saved_row);
    return spaces;
  }

  /// Those as a custom cell's backward functions see them.
  Spaces<T> with_gradients(Spaces<T> spaces, Matrix<T> grads) const {
    spaces[Space::kX] = matrix(arrays_.dx);
    spaces[Space::kDy] = matrix(arrays_.dy);
    spaces[Space::kChunk] = grads;
    spaces[Space::kStates] = d_operand(0);
    spaces[Space::kStep] = matrix(arrays_.d_step);
    spaces[Space::kScratch] = matrix(arrays_.scratch);
    return spaces;
  }

  /// Takes the steps, and packs the gate gradients for find_dx().
  void run_builtin(Team& team, const Chunk& chunk, Matrix<T> grads) const {
    // The slots are shared out anew for each chunk, as sequences end.
    const Index live = schedule_.live(chunk.slots, chunk.steps.begin).size();
    for (const Slice sequences : team.split(plan_.partition.sequences, most_phases(chunk.steps)))
      run_steps(team, chunk, sequences.of(live), grads);
    if (const auto pack_lhs = input_gemm_.pack_lhs; pack_lhs && finds_dx_) {
      for (const Slice slice : team.phase()) {
        const Range some = slice.of(schedule_.count(chunk));
        pack_lhs({grads.from(some.begin), {some.size(), input_.rows()}},
                 matrix(arrays_.packed_grads).from(some.begin));
      }
    }
  }

  /// A stage's product needs all its gradients, but the stage before needs only a slice's own part
  /// of the result. So a phase ends one stage and begins the one before.
  void run_steps(Team& team, const Chunk& chunk, Range slots, Matrix<T> grads) const {
    const auto stage_at = [&](Index step, Index stage) {
      const Index row = schedule_.first_row(chunk, step) + slots.begin;
      return StepStage{step, stage, schedule_.live(slots, step), row, grads.from(row)};
    };
    if (slots.empty()) return;
    const Index last_stage = cell_.stages.size() - 1;
    StepStage now =
        stage_at(std::min(chunk.steps.end, schedule_.length(slots.begin)) - 1, last_stage);
    for (const Slice slice : team.phase()) find_grads(now, slice);
    for (bool is_first = false; !is_first;) {
      is_first = now.step == chunk.steps.begin && now.stage == 0;
      const StepStage before = is_first        ? now
                               : now.stage > 0 ? stage_at(now.step, now.stage - 1)
                                               : stage_at(now.step - 1, last_stage);
      const Product& product = cell_.stages[now.stage];
      StepOperand<T> lhs(team, plan_.gemm_for(product), now.grads.from(0, product.first_grad),
                         {now.slots.size(), product.rows()},
                         matrix(arrays_.packed_grads).from(slots.begin));
      for (const Slice slice : team.phase()) {
        find_d_operand(now, lhs.packed(), slice);
        if (!is_first) find_grads(before, slice);
      }
      now = before;
    }
  }

  /// From the gradient of a stage's output to its gate gradients.
  void find_grads(const StepStage& now, Slice slice) const {
    const MemoryLayout<T>& layout = plan_.layout;
    const Product& product = cell_.stages[now.stage];
    const Index slot = now.slots.begin;
    const Index saved_row = schedule_.first_row(now.step) - first_saved_row_ + slot;
    BackwardArgs<T> args;
    args.rows = now.slots.size();
    args.units = slice.of(product.units, kLine<T>);
    args.all_units = product.units;
    args.options = &plan_.options[at_.direction];
    args.vectors = matrix(layout.vectors).data;
    args.old_h = matrix(arrays_.old_h).from(now.row);
    args.output = matrix(layout.saved_h).from(saved_row);
    args.saved = matrix(layout.saved).from(saved_row);
    args.is_last_stage = now.stage + 1 == cell_.stages.size();
    args.d_output =
        args.is_last_stage ? matrix(arrays_.dy).from(now.row) : d_operand(now.stage + 1).from(slot);
    args.dh = d_operand(0).from(slot);
    args.d_states = args.dh.from(0, whole_lines<T>(cell_.states[0]));
    args.grads = now.grads;
    args.first_recurrent_grad = product.first_grad;
    args.first_vector_grad = cell_.first_vector_grad;
    plan_.stages[now.stage].backward(args);
  }

  /// From a stage's gate gradients to the gradient of its operand, which in the first is the old h.
  void find_d_operand(const StepStage& now, Matrix<const T> lhs, Slice slice) const {
    const Product& product = cell_.stages[now.stage];
    const bool is_h = now.stage == 0;
    if (!is_h || now.step > 0 || wants(tensors_.args.last_states[0])) {
      multiply_backward<T>(tensors_, at_, product, slice.of(product.k, kLine<T>),
                           {now.slots.size(), lhs, d_operand(now.stage).from(now.slots.begin),
                            is_h && cell_.reads_old_h});
    }
    if (is_h && schedule_.has_resets())
      tensors_.cut_states(at_, now.step, now.slots, slice, d_operand(0));
  }

  /// From a chunk's gate gradients to the gradient of the layer's input.
  void find_dx(const Chunk& chunk, Matrix<const T> grads, Slice slice) const {
    const auto [rows, columns] =
        share_of<T>(plan_.partition, slice, {schedule_.count(chunk), cell_.x_width});
    if (rows.empty()) return;
    const Matrix<T> dx = matrix(arrays_.dx);
    if (!plan_.interpreter && input_.weights != kNone) {
      const Matrix<const T> lhs = input_gemm_.lhs(grads, matrix(arrays_.packed_grads));
      multiply_backward<T>(tensors_, at_, input_, columns,
                           {rows.size(), lhs.from(rows.begin), dx.from(rows.begin), false});
    } else if (!plan_.interpreter) {  // Every gate took x itself.
      for (Index gate = 0; gate < input_.gates; ++gate) {
        tensors_.move_for(gate == 0 ? GradReq::kWrite : GradReq::kAddTo)(
            grads.from(rows.begin, gate * input_.units + columns.begin),
            dx.from(rows.begin, columns.begin), {rows.size(), columns.size()});
      }
    }

    const Index first_step = at_.segment.steps.begin;
    const SequenceView<T> to = at_.direction == 0
                                   ? dx_view(tensors_, at_.layer, first_step)
                                   : tensors_.view(arrays_.second_dx, 0, first_step, true);
    const GradReq req = at_.index == 0 ? tensors_.args.dx.req : GradReq::kWrite;
    tensors_.rows.scatter(tensors_.move_for(req), dx.from(0, columns.begin), {chunk, rows},
                          columns.size(), to.from_column(columns.begin));
  }

  /// All the steps of a sequence input add to one row, so slices share out the columns.
  void scatter_side_grads(const Chunk& chunk, Matrix<const T> grads, Slice slice) const {
    for (Index number = 0; number < cell_.side_inputs.size(); ++number) {
      const SideInputSpec& side = cell_.side_inputs[number];
      const auto [to, req] = tensors_.args.side_grad(number);
      if (req == GradReq::kNull || side.first_grad == kNone) continue;
      const Range columns = slice.of(side.width, kLine<T>);
      tensors_.rows.scatter(
          plan_.kernels->add, grads.from(0, side.first_grad + columns.begin),
          {chunk, {0, schedule_.count(chunk)}}, columns.size(),
          tensors_.side_view(at_, side, to.data, to.count).from_column(columns.begin));
    }
  }

  /// Packs the weights, and loads the gradients of the last states.
  void start_segment(Slice slice) const {
    if (at_.segment.packs) pack_backward(tensors_, at_, finds_dx_, slice);
    if (at_.segment.steps.end == schedule_.all().steps.end)
      tensors_.load_states(at_, slice.of(plan_.batch.batch_size), kWhole, d_operand(0));
  }

  /// Stores the gradients of the first states, and zeroes the padding of dx.
  void finish(Slice slice) const {
    const Range slots = slice.of(plan_.batch.batch_size);
    tensors_.store_states(at_, slots, kWhole, d_operand(0));
    if (at_.index == 0 && tensors_.args.dx.req == GradReq::kWrite) {
      tensors_.rows.zero_padding(dx_view(tensors_, 0, 0), slots, plan_.batch.seq_length,
                                 cell_.x_width);
    }
  }

  /// Brings the gradient of h, from the caller or the layer above, into dense rows.
  void gather_dy(const ChunkRows& some) const {
    const Index width = cell_.states[0];
    const Matrix<T> dy = matrix(arrays_.dy);
    if (at_.layer == plan_.model.layers - 1)
      return tensors_.rows.gather(tensors_.output_view(tensors_.args.dy, at_.direction), some,
                                  width, dy);
    const Index first = plan_.model.config.sum_directions ? 0 : at_.direction * width;
    const Range units = {first, first + width};
    const SequenceView<T> above =
        tensors_.view(arrays_.lower_dy, at_.layer, at_.segment.steps.begin, at_.direction == 1);
    tensors_.rows.gather(above.from_column(units.begin), some, width, dy);
    tensors_.drop(at_.layer, at_.direction, some, units, dy);
  }

  /// Brings a slice of the columns of x and of the old h into dense rows, for the weight gradients.
  void gather_operands(const Chunk& chunk, Slice slice) const {
    if (multiplies(plan_.model, tensors_.args.param_grads, at_.index, Space::kX)) {
      tensors_.gather_input(at_, {chunk, {0, schedule_.count(chunk)}},
                            slice.of(cell_.x_width, kLine<T>), matrix(arrays_.x));
    }
    if (!functions_read_old_h() &&
        multiplies(plan_.model, tensors_.args.param_grads, at_.index, Space::kOldH))
      gather_old_h(chunk, slice);
  }

  bool functions_read_old_h() const { return cell_.reads_old_h && finds_grads_; }

  /// The h from which each step started: that of the step before, or the segment's checkpoint.
  void gather_old_h(const Chunk& chunk, Slice slice) const {
    const Range columns = tensors_.units_of(0, slice);
    const Array& h = plan_.layout.saved_h;
    const Index first_step = at_.segment.steps.begin;
    Matrix<T> to = matrix(arrays_.old_h);
    for (Index step = chunk.steps.begin; step < chunk.steps.end; ++step) {
      const Range slots = schedule_.live(chunk.slots, step);
      tensors_.copy(step == first_step ? tensors_.checkpoint(at_, 0)
                                       : tensors_.rows_at(h, at_.index, first_step, step - 1),
                    to, slots, columns);
      if (schedule_.has_resets()) tensors_.cut(at_, step, slots, columns, to);
      to = to.from(slots.size());
    }
  }

  RNNKIT_INLINE Matrix<T> matrix(const Array& array) const {
    return tensors_.matrix(array, at_.index);
  }

  /// By slot. The gradients of the other states follow that of h in its rows.
  RNNKIT_INLINE Matrix<T> d_operand(Index stage) const {
    return matrix(stage == 0 ? arrays_.d_states : arrays_.d_step);
  }

  const Tensors<T>& tensors_;
  const Plan<T>& plan_;
  const Schedule& schedule_;
  const CellSpec& cell_;
  const LayerDirection& at_;
  const WeightGrads<T> weight_grads_;
  const bool finds_grads_;  ///< backward_weights is given them.
  const bool finds_dx_;
  const BackwardArrays& arrays_ = plan_.layout.backward;
  const Product& input_ = cell_.inputs[0];
  const Gemm<T>& input_gemm_ = plan_.gemm_for(input_);
  const Index first_saved_row_ = schedule_.first_row(at_.segment.steps.begin);
};

/// The program of the backward calls.
template <class T>
class Backward {
 public:
  explicit Backward(const Tensors<T>& tensors)
      : tensors_(tensors), plan_(tensors.plan), lowest_layer_(find_lowest_layer()) {}

  void run(Team& team) const {
    const Index together = plan_.model.layers_per_segment();
    const StepRanges segments(tensors_.schedule, tensors_.schedule.all(), plan_.layout.segments);
    if (tensors_.args.side_grads.count > 0) {
      for (const Slice slice : team.phase()) clear_side_grads(slice);
    }
    for (Index end = plan_.model.layers; end > lowest_layer_; end -= together) {
      for (Index index = segments.size() - 1; index >= 0; --index) {
        const Segment segment = {index, segments[index], /*packs=*/index + 1 == segments.size()};
        if (plan_.batch.checkpoint_interval > 0)
          forward_segment(team, tensors_, {end - together, end}, segment);
        for (Index layer = end - 1; layer >= std::max(end - together, lowest_layer_); --layer)
          run_layer(team, layer, segment);
      }
      if (plan_.model.directions == 2 && finds_dx(end - 1)) {
        for (const Slice slice : team.phase()) {
          tensors_.add_rows(plan_.layout.backward.second_dx, slice,
                            plan_.model.input_width(end - 1), dx_view(tensors_, end - 1, 0));
        }
      }
    }
  }

 private:
  void run_layer(Team& team, Index layer, const Segment& segment) const {
    for (const Slice part :
         team.split(plan_.partition.directions, 4 * most_phases(segment.steps))) {
      const Range directions = part.of(plan_.model.directions);
      for (Index direction = directions.begin; direction < directions.end; ++direction) {
        const LayerDirection at = {layer, direction, layer * plan_.model.directions + direction,
                                   segment};
        BackwardSteps<T>(tensors_, at, finds_dx(layer)).run(team);
      }
    }
  }

  /// The chunks then add to them.
  void clear_side_grads(Slice slice) const {
    for (Index number = 0; number < plan_.model.cell().side_inputs.size(); ++number) {
      const auto [to, req] = tensors_.args.side_grad(number);
      const Range own = slice.of(static_cast<Index>(to.count));
      if (req == GradReq::kWrite) tensors_.copy({}, {to.data, 0}, {0, 1}, own);
    }
  }

  bool finds_dx(Index layer) const {
    if (plan_.pass == Pass::kBackwardWeights) return false;
    return layer == 0 ? wants(tensors_.args.dx) : layer > lowest_layer_;
  }

  /// Nothing is asked of the layers below it.
  Index find_lowest_layer() const {
    if (plan_.pass != Pass::kBackward || wants(tensors_.args.dx)) return 0;
    for (Index state = 0; state < plan_.model.cell().states.size(); ++state) {
      if (wants(tensors_.args.last_state(state))) return 0;
    }
    for (Index number = 0; number < plan_.model.cell().side_inputs.size(); ++number) {
      if (wants(tensors_.args.side_grad(number))) return 0;
    }
    Index index = 0;
    while (index < plan_.model.layer_directions() && !wants_any_param(tensors_, index)) ++index;
    return index / plan_.model.directions;
  }

  const Tensors<T>& tensors_;
  const Plan<T>& plan_;
  const Index lowest_layer_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
