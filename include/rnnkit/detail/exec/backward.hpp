// The backward driver, for every cell. backward_data leaves out the last line, and backward_weights
// all the others.
//
//   for each segment, from the last:
//     with checkpoints, run the forward driver over it again
//     for each layer, from the last, and each direction:
//       pack the weights
//       for each chunk of the segment, from the last:
//         for each step, from the last:
//           for each stage, from the last:
//             grads = the stage's backward function, from dy and dh
//             dh = grads w_hh
//         for each input stage, from the last, over all the chunk's rows:
//           any function, and then dx = grads w_ih
//         dw += transpose(grads) [x, old h], while the grads are in cache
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
        finds_dx_(finds_dx) {}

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
  /// A stage's product going backward, for some rows. With a null stage there is none.
  struct Product {
    const Stage* stage;
    Index rows;
    Matrix<const T> grads;
    Matrix<T> packed_grads;
    Matrix<T> d_operand;
  };

  void run_chunk(Team& team, const Chunk& chunk) const {
    const Index rows = schedule_.count(chunk);
    StageArgs<T> args = first_step_args(chunk);
    const Matrix<const T> grads = args.spaces[Space::kChunk];
    for (const Slice slice : team.phase()) {
      const ChunkRows some = {chunk, slice.of(rows)};
      if (finds_grads_) gather_dy(some, args.spaces[Space::kDy]);
      if (cell_.side_width > 0)
        tensors_.gather_side_inputs(at_, some, args.spaces[Space::kSideInputs]);
      if (functions_read_old_h()) gather_old_h(chunk, slice, args.spaces[Space::kOldH]);
    }
    if (finds_grads_ && rows > 0) run_stages(team, chunk, args);

    if (weight_grads_.wants_any()) {
      // The weight gradients need x, not dx.
      args.spaces[Space::kX] = or_else(tensors_.input_in_place(at_, chunk), arrays_.x);
      for (const Slice slice : team.phase()) {
        weight_grads_.balance(grads, rows, slice);
        gather_operands(chunk, slice, args.spaces);
      }
      for (const Slice slice : team.phase()) weight_grads_.pack_operands(args.spaces, rows, slice);
    }
    for (const Slice slice : team.phase()) {
      if (finds_dx_) scatter_dx({chunk, slice.of(rows)});
      scatter_side_grads(chunk, grads, slice);
      weight_grads_.add(chunk, args.spaces, slice);
    }
  }

  /// Row 0 of each space is for slot 0, at the chunk's first step.
  StageArgs<T> first_step_args(const Chunk& chunk) const {
    const Index first = chunk.steps.begin, first_saved = at_.segment.steps.begin;
    StageArgs<T> args = tensors_.stage_args(at_);
    args.spaces[Space::kX] = matrix(arrays_.dx);
    args.spaces[Space::kSideInputs] = matrix(arrays_.side_inputs);
    // Each step starts from the rows of the step before, unless some have ended or are cut.
    const bool is_shifted =
        first > first_saved && !schedule_.has_lengths() && !schedule_.has_resets();
    args.spaces[Space::kOldH] =
        is_shifted ? tensors_.rows_at(plan_.layout.saved_h, at_.index, first_saved, first - 1)
                   : matrix(arrays_.old_h);
    args.spaces[Space::kH] = tensors_.rows_at(plan_.layout.saved_h, at_.index, first_saved, first);
    args.spaces[Space::kDy] = or_else(dy_in_place(chunk), arrays_.dy);
    args.spaces[Space::kSaved] =
        tensors_.rows_at(plan_.layout.saved, at_.index, first_saved, first);
    args.spaces[Space::kChunk] = tensors_.rows_at(arrays_.grads, at_.index, first, first);
    args.spaces[Space::kStates] = matrix(arrays_.d_states);
    args.spaces[Space::kStep] = matrix(arrays_.d_step);
    args.spaces[Space::kScratch] = matrix(arrays_.scratch);
    return args;
  }

  void run_stages(Team& team, const Chunk& chunk, StageArgs<T>& args) const {
    // The slots are shared out anew for each chunk, as sequences end.
    const Index live = schedule_.live(chunk.slots, chunk.steps.begin).size();
    for (const Slice sequences : team.split(team.partition().sequences, most_phases(chunk.steps))) {
      // Without a product, a step is too short to share out.
      team.share_if(cell_.most_step_k > 0,
                    [&](Team& sharers) { run_steps(sharers, chunk, sequences.of(live), args); });
    }
    const Index rows = schedule_.count(chunk);
    Product product = {};
    for (Index index = cell_.inputs.size() - 1; index >= 0; --index) {
      args.stage = &cell_.inputs[index];
      run_stage(team, product, rows, &args);
      product = finds_dx_ || !args.stage->is_only_for_dx ? product_of(args, rows, 0) : Product{};
    }
    run_stage(team, product);
  }

  /// `args` are those of the chunk's first step.
  void run_steps(Team& team, const Chunk& chunk, Range own, StageArgs<T> args) const {
    if (own.empty()) return;
    const bool reversed = plan_.model.is_reversed(at_.direction);
    Spaces<T>& spaces = args.spaces;
    spaces.template skip<Space::kStates, Space::kStep, Space::kScratch>(own.begin);
    Product product = {};
    for (Index step = std::min(chunk.steps.end, schedule_.length(own.begin)) - 1, row = 0;
         step >= chunk.steps.begin; --step) {
      const Range slots = schedule_.live(own, step);
      const Index last_row = std::exchange(row, schedule_.first_row(chunk, step) + own.begin);
      spaces.template skip<Space::kX, Space::kSideInputs, Space::kOldH, Space::kH, Space::kDy,
                           Space::kSaved, Space::kChunk>(row - last_row);
      for (Index index = cell_.stages.size() - 1; index >= 0; --index) {
        args.stage = &cell_.stages[index];
        run_stage(team, product, slots.size(), &args);
        product = product_of(args, slots.size(), own.begin);
      }
      if (step == 0 && args.stage->operand.space == Space::kOldH &&
          !tensors_.args.initial_state_grads[0].data)
        product = {};  // It would only find dhx.
      if (!schedule_.is_any_cut(step, slots, reversed)) continue;
      run_stage(team, std::exchange(product, {}));
      for (const Slice slice : team.phase())
        tensors_.cut_states(at_, step, slots, slice, matrix(arrays_.d_states));
    }
    run_stage(team, product);
  }

  RNNKIT_INLINE Product product_of(const StageArgs<T>& args, Index rows, Index first_slot) const {
    const Stage& stage = *args.stage;
    if (stage.d_operand.space == Space::kAbsent) return {};
    return {&stage, rows, args.spaces[{Space::kChunk, stage.first_grad}],
            packed_grads_.from(first_slot), args.spaces[stage.d_operand]};
  }

  /// Takes the product of one stage, and then the function of the stage before it, which `args`
  /// names unless it is null. A product needs all its gradients, but an elementwise function needs
  /// only its own slice of the result. So those two share a phase.
  RNNKIT_NOINLINE void run_stage(Team& team, const Product& product, Index rows = 0,
                                 StageArgs<T>* args = nullptr) const {
    const StageKernel<T> function =
        args ? plan_.kernels.cell.backward[args->stage->backward.kernel] : nullptr;
    const bool shares_phase = product.stage && function && !args->stage->needs_whole_rows;
    const auto apply = [&](Slice slice) {
      share_out(*args, rows, slice);
      function(*args);
    };
    if (const Stage* const stage = product.stage) {
      PackedLhs<T> lhs(team, plan_.gemm_for(*stage), product.grads, {product.rows, stage->rows()},
                       product.packed_grads);
      for (const Slice slice : team.phase()) {
        // The slices of an input stage form the partition's grid, of sequences by units.
        const Index across = stage->is_input ? team.partition().units : slice.count;
        const auto [down, along] = slice.in_grid(across);
        const Range some = down.of(product.rows);
        multiply_backward<T>(tensors_, at_, *stage, some.size(), lhs.packed().from(some.begin),
                             along.of(stage->k, kLine<T>), product.d_operand.from(some.begin));
        if (shares_phase) apply(slice);
      }
    }
    if (!function || shares_phase) return;
    for (const Slice slice : team.phase()) apply(slice);
  }

  void scatter_dx(const ChunkRows& some) const {
    const Index first_step = at_.segment.steps.begin;
    const SequenceView<T> to = at_.direction == 0
                                   ? dx_view(tensors_, at_.layer, first_step)
                                   : tensors_.view(arrays_.second_dx, 0, first_step, true);
    const GradReq req = at_.index == 0 ? tensors_.args.dx.req : GradReq::kWrite;
    tensors_.rows.scatter(tensors_.move_for(req), matrix(arrays_.dx), some, cell_.x_width, to);
  }

  /// All the steps of a sequence input add to one row, so slices share out the columns.
  void scatter_side_grads(const Chunk& chunk, Matrix<const T> grads, Slice slice) const {
    for (std::size_t number = 0; number < tensors_.args.side_grads.count; ++number) {
      const SideInputSpec& side = cell_.side_inputs.begin()[number];
      const auto [to, req] = tensors_.args.side_grads.data[number];
      if (req == GradReq::kNull || side.first_grad == kNone) continue;
      const Range columns = slice.of(side.width, kLine<T>);
      tensors_.rows.scatter(
          plan_.kernels.add, grads.from(0, side.first_grad + columns.begin),
          {chunk, {0, schedule_.count(chunk)}}, columns.size(),
          tensors_.side_view(at_, side, to.data, to.count).from_column(columns.begin));
    }
  }

  /// Packs the weights, and loads the gradients of the final states.
  void start_segment(Slice slice) const {
    if (at_.segment.packs) pack_backward(tensors_, at_, finds_dx_, slice);
    if (at_.segment.steps.end == schedule_.all().steps.end)
      tensors_.load_states(tensors_.args.final_state_grads, at_, slice.of(plan_.batch.batch_size),
                           kWhole, matrix(arrays_.d_states));
  }

  /// Stores the gradients of the initial states, and zeroes the padding of dx.
  void finish(Slice slice) const {
    const Range slots = slice.of(plan_.batch.batch_size);
    tensors_.store_states(matrix(arrays_.d_states), at_, slots, kWhole,
                          tensors_.args.initial_state_grads);
    if (at_.index == 0 && tensors_.args.dx.req == GradReq::kWrite) {
      tensors_.rows.zero_padding(dx_view(tensors_, 0, 0), slots, plan_.batch.seq_length,
                                 cell_.x_width);
    }
  }

  /// The columns of a layer's output, or of its gradient, that are this direction's.
  Range own_units() const {
    const Index first = plan_.model.config.sum_directions ? 0 : at_.direction * cell_.states[0];
    return {first, first + cell_.states[0]};
  }

  /// The gradient of h, from the caller or the layer above.
  SequenceView<const T> dy_view() const {
    if (is_last_layer()) return tensors_.output_view(tensors_.args.dy, at_.direction);
    return tensors_.view(arrays_.lower_dy, at_.layer, at_.segment.steps.begin, at_.direction == 1)
        .from_column(own_units().begin);
  }

  /// Functions read whole lines of dy.
  Matrix<T> dy_in_place(const Chunk& chunk) const {
    if (cell_.states[0] % kLine<T> != 0 || (!is_last_layer() && tensors_.drops())) return {};
    return tensors_.rows.in_place(dy_view(), chunk, cell_.states[0]);
  }

  // These gather into dense rows, unless `to` is in place.

  void gather_dy(const ChunkRows& some, Matrix<T> to) const {
    if (to.data != matrix(arrays_.dy).data) return;
    tensors_.rows.gather(dy_view(), some, cell_.states[0], to);
    if (!is_last_layer()) tensors_.drop(at_.layer, at_.direction, some, own_units(), to);
  }

  /// A slice of the columns of x and of the old h, for the weight gradients.
  void gather_operands(const Chunk& chunk, Slice slice, const Spaces<T>& to) const {
    if (to[Space::kX].data == matrix(arrays_.x).data &&
        multiplies(plan_.model, tensors_.args.param_grads, at_.index, Space::kX)) {
      tensors_.gather_input(at_, {chunk, {0, schedule_.count(chunk)}},
                            slice.of(cell_.x_width, kLine<T>), to[Space::kX]);
    }
    if (!functions_read_old_h() &&
        multiplies(plan_.model, tensors_.args.param_grads, at_.index, Space::kOldH))
      gather_old_h(chunk, slice, to[Space::kOldH]);
  }

  /// The h from which each step started: that of the step before, or the segment's checkpoint.
  void gather_old_h(const Chunk& chunk, Slice slice, Matrix<T> to) const {
    if (to.data != matrix(arrays_.old_h).data) return;
    const Range columns = tensors_.units_of(0, slice);
    const Array& h = plan_.layout.saved_h;
    const Index first_step = at_.segment.steps.begin;
    for (Index step = chunk.steps.begin; step < chunk.steps.end; ++step) {
      const Range slots = schedule_.live(chunk.slots, step);
      tensors_.copy(step == first_step ? tensors_.checkpoint(at_, 0)
                                       : tensors_.rows_at(h, at_.index, first_step, step - 1),
                    to, slots, columns);
      if (schedule_.has_resets()) tensors_.cut(at_, step, slots, columns, to);
      to = to.from(slots.size());
    }
  }

  bool functions_read_old_h() const { return cell_.reads_old_h && finds_grads_; }
  bool is_last_layer() const { return at_.layer == plan_.model.layers - 1; }

  RNNKIT_INLINE Matrix<T> matrix(const Array& array) const {
    return tensors_.matrix(array, at_.index);
  }
  Matrix<T> or_else(Matrix<T> in_place, const Array& array) const {
    return in_place.data ? in_place : matrix(array);
  }

  const Tensors<T>& tensors_;
  const Plan<T>& plan_;
  const Schedule& schedule_;
  const CellSpec& cell_;
  const LayerDirection& at_;
  const WeightGrads<T> weight_grads_;
  const bool finds_grads_;  ///< The gate gradients, which backward_weights is given instead.
  const bool finds_dx_;
  const BackwardArrays& arrays_ = plan_.layout.backward;
  const Matrix<T> packed_grads_ = matrix(arrays_.packed_grads);
};

/// The driver of the backward calls.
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
         team.split(team.partition().directions, 4 * most_phases(segment.steps))) {
      const Range directions = part.of(plan_.model.directions);
      for (Index direction = directions.begin; direction < directions.end; ++direction) {
        const LayerDirection at = {layer, direction, layer * plan_.model.directions + direction,
                                   segment};
        BackwardSteps<T>(tensors_, at, finds_dx(layer)).run(team);
      }
    }
  }

  /// Zeroes the side inputs' gradients, to which each chunk then adds.
  void clear_side_grads(Slice slice) const {
    for (std::size_t number = 0; number < tensors_.args.side_grads.count; ++number) {
      const auto [to, req] = tensors_.args.side_grads.data[number];
      const Range own = slice.of(static_cast<Index>(to.count));
      if (req == GradReq::kWrite) tensors_.copy({}, {to.data, 0}, {0, 1}, own);
    }
  }

  bool finds_dx(Index layer) const {
    if (plan_.pass == Pass::kBackwardWeights) return false;
    return layer == 0 ? wants(tensors_.args.dx) : layer > lowest_layer_;
  }

  /// The lowest layer that any gradient is asked of.
  Index find_lowest_layer() const {
    if (plan_.pass != Pass::kBackward || wants(tensors_.args.dx)) return 0;
    for (const StateView<T>& grad : tensors_.args.initial_state_grads) {
      if (grad.data) return 0;
    }
    for (std::size_t number = 0; number < tensors_.args.side_grads.count; ++number) {
      if (wants(tensors_.args.side_grads.data[number])) return 0;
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
