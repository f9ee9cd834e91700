// The loops around a scan's kernels. Going forward no block waits for another:
//
//   for each sequence and block, shared between the slices:
//     for each segment:
//       in training, keep the state in the reserve
//       for each episode: gather the inputs, run the kernel, scatter y
//
// Going backward, the blocks of a group all add to the gradients of the inputs that they share.
// They do so in order, so that no bit depends on the threads:
//
//   for each sequence and group, shared between teams:
//     for each segment and episode, from the last:
//       for each wave of blocks, with one block for each of the team's slices:
//         gather the inputs, run the kernel, scatter the block's own gradients
//         add the wave's shared gradients, with some steps for each slice
//   for each block: sum the parameters' gradients over the sequences
#pragma once

#include <algorithm>

#include "rnnkit/detail/exec/team.hpp"
#include "rnnkit/detail/scan/rows.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A call's checked tensors and buffers.
template <class T>
struct ScanArguments {
  ScanView<const T> inputs[kMaxScanInputs];
  ScanView<const T> first_state;  ///< Backward, the gradient of the final state.
  ScanView<T> last_state;         ///< Backward, that of the initial state.
  ScanView<T> y;
  ScanView<const T> dy;
  ScanView<T> grads[kMaxScanInputs];
  unsigned wanted = 0;  ///< A bit for each of `grads` that is not absent.
  T* reserve = nullptr;
  T* workspace = nullptr;
};

/// What both drivers have.
template <class T>
struct ScanDriver {
  ScanDriver(const ScanPlan<T>& checked, const ScanKernels<T>& chosen,
             const ScanArguments<T>& given)
      : plan(checked),
        spec(plan.spec),
        layout(plan.layout),
        kernels(chosen),
        args(given),
        rows(plan, kernels, args.workspace) {}

  ScanBlock<T> scratch(Index slice) const {
    ScanBlock<T> block = layout.scratch(args.workspace, slice);
    block.given = plan.given;
    block.wanted = args.wanted;
    return block;
  }

  void gather(ScanBlock<T>& block, int index, const ScanBlockId& id, const Episode& episode) const {
    const T absent = spec.inputs[index].need == Need::kOrOne ? 1 : 0;
    rows.gather(args.inputs[index], id, episode, block.copies[index], absent);
    block.inputs[index] = block.copies[index];
  }

  /// Has the prefetcher take the tensors of a block's segment.
  void foresee(const ScanBlockId& id, Index segment, Prefetcher& prefetcher) const {
    const Range times = rows.times_of(id.sequence, segment);
    for (int index = 0; index < spec.count; ++index) {
      rows.foresee(args.inputs[index], id, times, prefetcher);
      rows.foresee(args.grads[index], id, times, prefetcher);
    }
    if (args.reserve && !times.empty()) {
      const Matrix<T> checkpoint = rows.checkpoint(args.reserve, id, segment);
      const Index bytes = checkpoint.stride * Index{sizeof(T)};
      prefetcher.add({checkpoint.data, bytes, layout.reserve_rows(1, times.size()), bytes});
    }
    rows.foresee(args.y, id, times, prefetcher);
    rows.foresee(args.dy, id, times, prefetcher);
  }

  /// The rows of a checkpoint that hold an episode's saved steps.
  Matrix<T> saved_steps(Matrix<T> checkpoint, Range segment, const Episode& episode) const {
    if (!spec.saves_steps()) return {};
    return checkpoint.from(spec.rows + episode.times.begin - segment.begin);
  }

  const ScanPlan<T>& plan;
  const ScanSpec& spec;
  const ScanLayout<T>& layout;
  const ScanKernels<T>& kernels;
  const ScanArguments<T>& args;
  const ScanRows<T> rows;
};

template <class T>
class ScanForward : ScanDriver<T> {
 public:
  using ScanDriver<T>::ScanDriver;

  Index jobs() const { return plan.batch.batch_size * layout.blocks; }

  void run(Team& team) const {
    for (const Slice slice : team.phase()) {
      const Range all = slice.of(jobs());
      ScanBlock<T> block = this->scratch(slice.index);
      Prefetcher prefetcher;
      block.prefetcher = &prefetcher;
      const Matrix<T> own_state = block.state, own_y = block.y;
      for (Index index = all.begin; index < all.end; ++index)
        run_block(block, own_state, own_y,
                  layout.block(index / layout.blocks, index % layout.blocks));
    }
  }

 private:
  using ScanDriver<T>::plan, ScanDriver<T>::spec, ScanDriver<T>::layout, ScanDriver<T>::kernels,
      ScanDriver<T>::args, ScanDriver<T>::rows;

  /// For up to this many steps, copying the state would cost more than its dense rows gain.
  static constexpr Index kStepsInPlace = 4;

  /// Finds or gathers either the parameters, or the inputs that have steps.
  void find_inputs(ScanBlock<T>& block, const ScanBlockId& id, const Episode& episode,
                   bool params) const {
    for (int index = 0; index < spec.count; ++index) {
      if (spec.inputs[index].axes.is_param() != params) continue;
      block.inputs[index] = rows.in_place(args.inputs[index], id, episode.times);
      if (!block.inputs[index].data) this->gather(block, index, id, episode);
    }
  }

  void run_block(ScanBlock<T>& block, Matrix<T> own_state, Matrix<T> own_y,
                 const ScanBlockId& id) const {
    block.columns = whole_lines<T>(id.columns.size());
    const Extent state = {spec.rows, block.columns};
    const bool is_short = length_of(plan.batch, id.sequence) <= kStepsInPlace;
    const Matrix<T> last = is_short ? rows.in_place(args.last_state, id) : Matrix<T>{};
    block.state = last.data ? last : own_state;
    block.old_state = rows.in_place(args.first_state, id);
    if (!block.old_state.data) {
      rows.gather(args.first_state, id, {}, own_state);
      block.old_state = own_state;
    }
    find_inputs(block, id, {}, /*params=*/true);

    for (Index segment = 0, count = rows.segments(id.sequence); segment < count; ++segment) {
      const Range times = rows.times_of(id.sequence, segment);
      const Matrix<T> checkpoint = rows.checkpoint(args.reserve, id, segment);
      if (checkpoint.data) kernels.copy(block.old_state, checkpoint, state);
      block.prefetcher->clear();
      if (segment + 1 < count) {
        this->foresee(id, segment + 1, *block.prefetcher);
      } else if (!is_short && id.index + 1 < layout.blocks) {
        this->foresee(layout.block(id.sequence, id.index + 1), 0, *block.prefetcher);
      }
      for (Range left = times; !left.empty();) {
        const Episode episode = rows.first_episode(id.sequence, left);
        left.begin = episode.times.end;
        if (episode.steps == 0) continue;
        if (episode.is_reset) rows.fill(block.state, state), block.old_state = block.state;
        block.steps = episode.steps;
        block.saved = this->saved_steps(checkpoint, times, episode);
        find_inputs(block, id, episode, /*params=*/false);
        const Matrix<T> y = rows.in_place(args.y, id, episode.times);
        block.y = y.data ? y : own_y;
        kernels.run(spec, block);
        block.old_state = block.state;
        if (!y.data) rows.scatter(block.y, id, episode.times, args.y, false);
      }
    }
    rows.zero_padding(args.y, id);
    if (!last.data || block.old_state.data != last.data)
      rows.scatter(block.old_state, id, {}, args.last_state, false);
  }
};

template <class T>
class ScanBackward : ScanDriver<T> {
 public:
  ScanBackward(const ScanPlan<T>& checked, const ScanKernels<T>& chosen,
               const ScanArguments<T>& given)
      : ScanDriver<T>(checked, chosen, given) {
    for (int index = 0; index < spec.count; ++index) {
      if (is_wanted(index) && spec.inputs[index].axes.is_shared())
        group_blocks_ = layout.blocks / spec.groups;
    }
  }

  /// The groups of all sequences.
  Index jobs() const { return plan.batch.batch_size * layout.blocks / group_blocks_; }

  void run(Team& team) const {
    constexpr Index kAnyPhases = Index{1} << 62;
    const Index sequence_groups = layout.blocks / group_blocks_;
    const Index teams = count_teams(team.slices(), jobs());
    for (const Slice part : team.split(teams, kAnyPhases)) {
      const Range own = part.of(jobs());
      for (Index group = own.begin; group < own.end; ++group) {
        const Index first = group % sequence_groups * group_blocks_;
        run_group(team, part.index * team.slices(), group / sequence_groups,
                  {first, first + group_blocks_});
      }
    }
    for (const Slice slice : team.phase()) {
      const Range blocks = slice.of(layout.blocks);
      for (Index index = blocks.begin; index < blocks.end; ++index)
        sum_params(this->scratch(slice.index), index);
    }
  }

 private:
  using ScanDriver<T>::plan, ScanDriver<T>::spec, ScanDriver<T>::layout, ScanDriver<T>::kernels,
      ScanDriver<T>::args, ScanDriver<T>::rows;

  bool is_wanted(int index) const { return (args.wanted >> index & 1U) != 0; }

  /// The number of equal teams that finishes soonest; or of several such, the most.
  Index count_teams(Index slices, Index groups) const {
    const auto waves = [&](Index teams) {
      return ceil_div(groups, teams) * ceil_div(group_blocks_, slices / teams);
    };
    Index best = 1;
    for (Index teams = 2; teams <= slices; ++teams) {
      if (slices % teams == 0 && waves(teams) <= waves(best)) best = teams;
    }
    return best;
  }

  /// Whether a block is the first of those that write its part of a gradient.
  bool is_first(const ScanAxes& axes, const ScanBlockId& id) const {
    return !axes.is_shared() ||
           id.index % (axes.has('G') ? group_blocks_ : layout.head_blocks) == 0;
  }

  Extent part_of(int index, const ScanBlockId& id) const {
    return spec.part_of(spec.inputs[index].axes, 0, whole_lines<T>(id.columns.size()));
  }

  /// The team's slices have the scratch from `first_slice` on.
  void run_group(Team& team, Index first_slice, Index sequence, Range blocks) const {
    const auto for_each_block = [&](const auto& visit) {
      for (const Slice slice : team.phase()) {
        for (Index index = blocks.begin + slice.index; index < blocks.end; index += slice.count)
          visit(layout.block(sequence, index));
      }
    };
    for_each_block([&](const ScanBlockId& id) { start_block(id); });
    for (Index segment = rows.segments(sequence) - 1; segment >= 0; --segment) {
      for (Range left = rows.times_of(sequence, segment); !left.empty();) {
        const Episode episode = rows.last_episode(sequence, left);
        left.end = episode.times.begin;
        for (Index first = blocks.begin; first < blocks.end && episode.steps > 0;
             first += team.slices()) {
          const Range wave = blocks.block(first, team.slices());
          for (const Slice slice : team.phase()) {
            if (slice.index >= wave.size()) continue;
            ScanBlock<T> block = this->scratch(first_slice + slice.index);
            Prefetcher prefetcher;
            block.prefetcher = &prefetcher;
            if (const Index next = wave.end + slice.index; next < blocks.end) {
              this->foresee(layout.block(sequence, next), segment, prefetcher);
            } else if (segment > 0) {
              this->foresee(layout.block(sequence, blocks.begin + slice.index), segment - 1,
                            prefetcher);
            }
            run_block(block, layout.block(sequence, first + slice.index), segment, episode);
          }
          for (const Slice slice : team.phase())
            add_shared(this->scratch(first_slice), sequence, wave, episode.times, slice);
        }
      }
    }
    for_each_block([&](const ScanBlockId& id) {
      rows.scatter(layout.carry(args.workspace, id), id, {}, args.last_state, args.last_state.adds);
    });
  }

  void start_block(const ScanBlockId& id) const {
    const Matrix<T> carry = layout.carry(args.workspace, id);
    rows.gather(args.first_state, id, {}, carry);
    for (int index = 0; index < spec.count; ++index) {
      const ScanAxes& axes = spec.inputs[index].axes;
      if (!is_wanted(index)) continue;
      if (axes.is_param()) {
        rows.fill(carry.from(layout.first_param_row[index]), part_of(index, id));
      } else if (is_first(axes, id)) {
        rows.zero_padding(args.grads[index], id);
      }
    }
  }

  void run_block(ScanBlock<T>& block, const ScanBlockId& id, Index segment,
                 const Episode& episode) const {
    const Matrix<T> checkpoint = rows.checkpoint(args.reserve, id, segment);
    const Matrix<T> carry = layout.carry(args.workspace, id);
    block.steps = episode.steps;
    block.columns = whole_lines<T>(id.columns.size());
    const Extent state = {spec.rows, block.columns};
    if (episode.is_reset) rows.fill(block.state, state);
    block.old_state = episode.is_reset ? block.state : checkpoint;
    block.state = carry;
    block.saved = this->saved_steps(checkpoint, rows.times_of(id.sequence, segment), episode);
    for (int index = 0; index < spec.count; ++index) this->gather(block, index, id, episode);
    rows.gather(args.dy, id, episode, block.y);

    kernels.run(spec, block);

    if (episode.is_reset) rows.fill(carry, state);
    for (int index = 0; index < spec.count; ++index) {
      const ScanAxes& axes = spec.inputs[index].axes;
      if (!is_wanted(index) || axes.is_shared()) continue;
      if (axes.is_param()) {
        kernels.add(block.grads[index], carry.from(layout.first_param_row[index]),
                    part_of(index, id));
      } else {
        rows.scatter(block.grads[index], id, episode.times, args.grads[index],
                     args.grads[index].adds);
      }
    }
  }

  /// Takes one slice of the times from each block of a wave, of which `first` is the first.
  void add_shared(const ScanBlock<T>& first, Index sequence, Range wave, Range times,
                  Slice slice) const {
    const Range own = slice.of(times.size());
    const Range some = {times.begin + own.begin, times.begin + own.end};
    const Index step = rows.steps_in(sequence, {times.begin, some.begin});
    for (int index = 0; index < spec.count; ++index) {
      const ScanView<T>& grad = args.grads[index];
      if (!is_wanted(index) || !grad.axes.is_shared()) continue;
      for (Index place = 0; place < wave.size(); ++place) {
        const ScanBlockId id = layout.block(sequence, wave.begin + place);
        rows.scatter(first.grads[index].from(step, place * layout.scratch_size()), id, some, grad,
                     grad.adds || !is_first(grad.axes, id));
      }
    }
  }

  void sum_params(const ScanBlock<T>& scratch, Index block) const {
    const ScanBlockId id = layout.block(0, block);
    for (int index = 0; index < spec.count; ++index) {
      if (!is_wanted(index) || !spec.inputs[index].axes.is_param()) continue;
      const Matrix<T> sum = scratch.grads[index];
      rows.fill(sum, part_of(index, id));
      for (Index sequence = 0; sequence < plan.batch.batch_size; ++sequence) {
        const Matrix<T> carry = layout.carry(args.workspace, layout.block(sequence, block));
        kernels.add(carry.from(layout.first_param_row[index]), sum, part_of(index, id));
      }
      rows.scatter(sum, id, {}, args.grads[index], args.grads[index].adds);
    }
  }

  Index group_blocks_ = 1;  ///< How many blocks add to the same gradients.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
