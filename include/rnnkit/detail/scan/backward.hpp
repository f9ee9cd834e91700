// The loops around a scan's backward kernel. A job is the blocks of one sequence that add to the
// gradients of inputs that they share. They do so in order, so that no bit depends on the threads:
//
//   for each job, shared between teams:
//     for each segment and episode, from the last:
//       for each wave of blocks, with one block for each of the team's slices:
//         gather the inputs, run the kernel, scatter the block's own gradients
//         add the wave's shared gradients, with some steps for each slice
//   for each block: sum the parameters' gradients over the sequences
#pragma once

#include "rnnkit/detail/scan/driver.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class ScanBackward : ScanDriver<T> {
 public:
  ScanBackward(const ScanPlan<T>& checked, const ScanKernels<T>& chosen,
               const ScanArguments<T>& given)
      : ScanDriver<T>(checked, chosen, given) {
    for (int index = 0; index < spec.count; ++index) {
      if (is_wanted(index) && spec.inputs[index].axes.is_shared())
        job_blocks_ = layout.blocks / spec.groups;
    }
  }

  Index jobs() const { return plan.batch.batch_size * layout.blocks / job_blocks_; }

  void run(Team& team) const {
    // The call splits only once, so it need not count its phases: this bound cannot overflow.
    constexpr Index kAnyPhases = Index{1} << 56;
    const Index sequence_jobs = layout.blocks / job_blocks_;
    const Index teams = count_teams(team.slices());
    for (const Slice part : team.split(teams, kAnyPhases)) {
      const Range own = part.of(jobs());
      for (Index job = own.begin; job < own.end; ++job) {
        const Index first = job % sequence_jobs * job_blocks_;
        run_job(team, part.index * team.slices(), job / sequence_jobs,
                {first, first + job_blocks_});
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
  Index count_teams(Index slices) const {
    const auto waves = [&](Index teams) {
      return ceil_div(jobs(), teams) * ceil_div(job_blocks_, slices / teams);
    };
    Index best = 1;
    for (Index teams = 2; teams <= slices; ++teams) {
      if (slices % teams == 0 && waves(teams) <= waves(best)) best = teams;
    }
    return best;
  }

  /// Whether a block is the first of those that write its part of a gradient.
  bool is_first(const ScanAxes& axes, const ScanBlockId& id) const {
    return !axes.is_shared() || id.index % (axes.has('G') ? job_blocks_ : layout.head_blocks) == 0;
  }

  Extent part_of(int index, const ScanBlockId& id) const {
    return spec.part_of(spec.inputs[index].axes, 0, whole_lines<T>(id.columns.size()));
  }

  /// The team's slices have the scratch from `first_slice` on.
  void run_job(Team& team, Index first_slice, Index sequence, Range blocks) const {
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
              this->queue_prefetch(layout.block(sequence, next), segment, prefetcher);
            } else if (segment > 0) {
              this->queue_prefetch(layout.block(sequence, blocks.begin + slice.index), segment - 1,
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
      rows.scatter(layout.carry(args.workspace, id), id, {}, args.state_out);
    });
  }

  void start_block(const ScanBlockId& id) const {
    const Matrix<T> carry = layout.carry(args.workspace, id);
    rows.gather(args.state_in, id, {}, carry);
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
        rows.scatter(block.grads[index], id, episode.times, args.grads[index]);
      }
    }
  }

  /// Takes one slice of the times from each block of a wave, of which `first` is the first.
  void add_shared(const ScanBlock<T>& first, Index sequence, Range wave, Range times,
                  Slice slice) const {
    const Range own = slice.of(times.size());
    const Range some = {times.begin + own.begin, times.begin + own.end};
    const Index step = unmasked_steps(plan.batch, sequence, {times.begin, some.begin});
    for (int index = 0; index < spec.count; ++index) {
      const ScanView<T>& grad = args.grads[index];
      if (!is_wanted(index) || !grad.axes.is_shared()) continue;
      for (Index place = 0; place < wave.size(); ++place) {
        const ScanBlockId id = layout.block(sequence, wave.begin + place);
        rows.scatter(layout.in_later_slice(first.grads[index], place).from(step), id, some, grad,
                     is_first(grad.axes, id));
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
      rows.scatter(sum, id, {}, args.grads[index]);
    }
  }

  Index job_blocks_ = 1;  ///< How many blocks add to the same gradients.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
