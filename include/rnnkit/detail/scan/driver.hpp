// What a scan's forward and backward drivers share.
#pragma once

#include "rnnkit/detail/exec/team.hpp"
#include "rnnkit/detail/scan/rows.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A call's checked tensors and buffers.
template <class T>
struct ScanArguments {
  ScanView<const T> inputs[kMaxScanInputs];
  ScanView<const T> state_in;  ///< The initial state; backward, the gradient of the final one.
  ScanView<T> state_out;       ///< The final state; backward, the gradient of the initial one.
  ScanView<T> y;
  ScanView<const T> dy;
  ScanView<T> grads[kMaxScanInputs];
  unsigned wanted = 0;  ///< A bit for each of `grads` that is not absent.
  T* reserve = nullptr;
  T* workspace = nullptr;
};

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
  void queue_prefetch(const ScanBlockId& id, Index segment, Prefetcher& prefetcher) const {
    const Range times = rows.times_of(id.sequence, segment);
    for (int index = 0; index < spec.count; ++index) {
      rows.queue_prefetch(args.inputs[index], id, times, prefetcher);
      rows.queue_prefetch(args.grads[index], id, times, prefetcher);
    }
    if (args.reserve && !times.empty()) {
      const Matrix<T> checkpoint = rows.checkpoint(args.reserve, id, segment);
      const Index bytes = checkpoint.stride * Index{sizeof(T)};
      prefetcher.add({checkpoint.data, bytes, layout.reserve_rows(1, times.size()), bytes});
    }
    rows.queue_prefetch(args.y, id, times, prefetcher);
    rows.queue_prefetch(args.dy, id, times, prefetcher);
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

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
