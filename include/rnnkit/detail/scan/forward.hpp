// The loops around a scan's forward kernel. No block waits for another:
//
//   for each sequence and block, shared between the slices:
//     for each segment:
//       in training, keep the state in the reserve
//       for each episode: gather the inputs, run the kernel, scatter y
#pragma once

#include "rnnkit/detail/scan/driver.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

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
    const Matrix<T> last = is_short ? rows.in_place(args.state_out, id) : Matrix<T>{};
    block.state = last.data ? last : own_state;
    block.old_state = rows.in_place(args.state_in, id);
    if (!block.old_state.data) {
      rows.gather(args.state_in, id, {}, own_state);
      block.old_state = own_state;
    }
    find_inputs(block, id, {}, /*params=*/true);

    for (Index segment = 0, count = rows.segments(id.sequence); segment < count; ++segment) {
      const Range times = rows.times_of(id.sequence, segment);
      const Matrix<T> checkpoint = rows.checkpoint(args.reserve, id, segment);
      if (checkpoint.data) kernels.copy(block.old_state, checkpoint, state);
      block.prefetcher->clear();
      if (segment + 1 < count) {
        this->queue_prefetch(id, segment + 1, *block.prefetcher);
      } else if (!is_short && id.index + 1 < layout.blocks) {
        this->queue_prefetch(layout.block(id.sequence, id.index + 1), 0, *block.prefetcher);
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
        if (!y.data) rows.scatter(block.y, id, episode.times, args.y);
      }
    }
    rows.zero_padding(args.y, id);
    if (!last.data || block.old_state.data != last.data)
      rows.scatter(block.old_state, id, {}, args.state_out);
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
