// How a scan is cut into blocks and segments, where they lie in its buffers, and who runs them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "rnnkit/detail/front/header.hpp"
#include "rnnkit/detail/scan/block.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Some columns of one head of one sequence. It depends on no other.
struct ScanBlockId {
  Index sequence;
  Index index;  ///< Within the sequence.
  Index head;
  Index group;
  Range columns;
};

/// Offsets and sizes count values. The layer alone decides the blocks and the segments, and with
/// them the order of every sum.
///
///   reserve:    for each sequence, block and segment: its first state, and any saved steps
///   workspace:  two tables; backward, each block's running gradients; then each slice's scratch
template <class T>
class ScanLayout {
 public:
  using ScratchOf = Index (*)(const ScanSpec& spec, const ScanBlock<T>& block, bool is_backward);

  ScanLayout(const ScanSpec& spec, ScratchOf scratch_of, const Batch& batch, Pass pass)
      : width(whole_lines<T>(ceil_div(spec.columns, ceil_div(spec.columns, spec.block_columns)))),
        head_blocks(ceil_div(spec.columns, width)),
        blocks(spec.heads * head_blocks),
        all_columns(spec.heads * whole_lines<T>(spec.columns)),
        spec_(spec),
        is_backward_(pass == Pass::kBackward) {
    Index inputs = 0, param_rows = 0;  // For a step; and in a block.
    for (int index = 0; index < spec.count; ++index) {
      const ScanTensor& input = spec.inputs[index];
      if (input.axes.is_param()) {
        first_param_row[index] = spec.rows + param_rows;
        param_rows += spec.part_of(input.axes, 0, width).rows;
      } else if (input.need == Need::kRequired) {
        inputs += spec.values_in(input.axes);
      }
    }
    // For each step of a long sequence, the buffers take fixed + state / interval + spare values:
    // saved steps, the last checkpoint and the carries; the other checkpoints; and slices' scratch.
    const Index carry_size = (spec.rows + param_rows) * odd_lines<T>(width);
    const double state = real(spec.rows * all_columns);
    const double fixed = real(spec.saves_steps() ? all_columns : 0) +
                         (state + real(blocks * carry_size)) / kLongSequence;
    const double left = kStateShare * real(inputs) - fixed;
    interval = state >= left * kMostInterval
                   ? kMostInterval
                   : std::max(round_up(static_cast<Index>(state / left) + 1, 16), kLeastInterval);
    const double spare = kWholeShare * real(inputs) - fixed - state / real(interval);

    steps_ = std::min(interval, batch.seq_length);
    const Index sequences = batch.batch_size, rows = most_rows(batch);
    const Index segments =
        std::min(sequences * ceil_div(batch.seq_length, interval), rows / interval + sequences);
    reserve_ = is_training(pass) ? reserve_rows(segments, rows) * all_columns : 0;

    const Index entries = sequences + 1 + (batch.layout == Layout::kPacked ? batch.seq_length : 0);
    tables_ = whole_lines<T>(entries * Index{sizeof(Index) / sizeof(T)});
    carry_size_ = is_backward_ ? carry_size : 0;
    first_scratch_ = tables_ + sequences * blocks * carry_size_;

    Arena<T> arena;
    scratch_size_ = scratch_of(spec, cut(arena), is_backward_);
    scratch_size_ += arena.used;
    const Index most = std::clamp<Index>(sequences * blocks, 1, kMaxSlices) * scratch_size_;
    const double share = spare * real(std::max(rows, kLongSequence));
    all_scratch_ = share < real(most) ? std::max(static_cast<Index>(share), scratch_size_) : most;
  }

  Index bytes(BufferId which) const {
    return (which == kReserve ? reserve_ : first_scratch_ + all_scratch_) * Index{sizeof(T)};
  }

  /// How many slices the workspace has scratch for.
  Index most_slices() const { return all_scratch_ / scratch_size_; }

  ScanBlockId block(Index sequence, Index index) const {
    const Index head = index / head_blocks;
    return {sequence, index, head, head * spec_.groups / spec_.heads,
            Range{0, spec_.columns}.block(index % head_blocks * width, width)};
  }

  /// A block whose matrices are all in one slice's scratch.
  ScanBlock<T> scratch(T* workspace, Index slice) const {
    Arena<T> arena = {workspace + first_scratch_ + slice * scratch_size_};
    return cut(arena);
  }

  /// The same matrix, in the scratch of a slice that comes so many later.
  Matrix<T> in_later_slice(Matrix<T> matrix, Index slices) const {
    return {matrix.data + slices * scratch_size_, matrix.stride};
  }

  /// The rows of the reserve that a block needs for so many segments and steps.
  Index reserve_rows(Index segments, Index steps) const {
    return segments * spec_.rows + (spec_.saves_steps() ? steps : 0);
  }

  /// The gradient of a block's state, and below it that sequence's part of the parameters'.
  Matrix<T> carry(T* workspace, const ScanBlockId& id) const {
    return {workspace + tables_ + (id.sequence * blocks + id.index) * carry_size_,
            odd_lines<T>(width)};
  }

  Index width;                                 ///< Of a block, in whole lines.
  Index head_blocks;                           ///< The blocks of a head.
  Index blocks;                                ///< Those of a sequence.
  Index all_columns;                           ///< Of a sequence, with each head in whole lines.
  Index interval;                              ///< The steps in a segment.
  Index first_param_row[kMaxScanInputs] = {};  ///< In a carry.

 private:
  /// From kLongSequence steps up, the two buffers aim at kWholeShare times the size of the inputs,
  /// and all but the scratch at kStateShare times. Within that, segments are as short as they can
  /// be, since their scratch should stay in L2. docs/scans.md says for which sizes this succeeds.
  static constexpr Index kLongSequence = 1000;
  static constexpr double kStateShare = 1.55, kWholeShare = 1.9;
  static constexpr Index kLeastInterval = 32, kMostInterval = 512;

  ScanBlock<T> cut(Arena<T>& arena) const {
    ScanBlock<T> block;
    block.steps = steps_;
    block.rows = spec_.rows;
    block.columns = width;
    for (int index = 0; index < spec_.count; ++index) {
      const ScanAxes& axes = spec_.inputs[index].axes;
      const Extent part = spec_.part_of(axes, steps_, width);
      const Index stride = axes.is_shared() && !axes.has('K') ? 1 : odd_lines<T>(part.columns);
      block.inputs[index] = block.copies[index] = arena.take(part.rows, stride);
      block.grads[index] = arena.take(is_backward_ ? part.rows : 0, stride);
    }
    block.y = arena.take_padded(steps_, width);
    block.old_state = block.state = arena.take_padded(spec_.rows, width);
    block.saved = {};
    block.scratch = arena.take(0, 0).data;
    return block;
  }

  const ScanSpec& spec_;
  bool is_backward_;
  Index steps_;  ///< The most in a block.
  Index reserve_, tables_, carry_size_, first_scratch_, scratch_size_, all_scratch_;
};

/// A valid call, but for its tensors and buffers.
template <class T>
struct ScanPlan {
  const ScanSpec& spec;
  const Batch& batch;
  ScanLayout<T> layout;
  unsigned given;  ///< A bit for each input that the caller has given.
};

/// The fields of a reserve's Header.
template <class T, class Visit>
RNNKIT_INLINE void for_each_header_field(BufferId /*which*/, const ScanPlan<T>& plan,
                                         const Visit& visit) {
  const ScanSpec& spec = plan.spec;
  Hash sizes, options;
  sizes.add(spec.heads, spec.groups, spec.rows, spec.columns);
  options.add(spec.activates, spec.decay, spec.correction, bits_of(spec.scale), bits_of(spec.eps));
  visit("", "set of optional inputs", plan.given);
  // No two layers' names start with the same letter.
  visit("", "kind of layer", static_cast<std::uint64_t>(spec.name[0]));
  visit("", "version of rnnkit", Header::kVersion);
  visit("", "scalar type", sizeof(T));
  visit("", "size of layer", sizes.value());
  visit("", "option of the layer", options.value());
  for_each_row_field(plan.batch, visit);
}

/// As many tasks as the work is worth. If there are enough jobs that wait for no other, the tasks
/// have slices to spare, so that one may help another.
template <class T>
Partition partition_of(const ScanPlan<T>& plan, Pass pass, Index jobs, const Runtime& runtime) {
  constexpr Index kSlicesPerTask = 4;
  Partition parts;
  if (!runtime.executor) return parts;
  const Index step = plan.spec.cost * plan.spec.heads * plan.spec.columns;
  const double work = real(live_rows(plan.batch)) * real(step);
  const double grains = work * (pass == Pass::kBackward ? 3 : 1) / grain_of(runtime);
  if (runtime.grain == 0 && work <= kSureWork) parts.timed_work = static_cast<float>(work);
  parts.pass = pass;
  parts.kind = static_cast<std::uint64_t>(step);
  Index slices = plan.layout.most_slices();
  if (grains < real(slices)) slices = std::max<Index>(static_cast<Index>(grains), 1);
  const Index most =
      runtime.max_threads > 0 ? std::min<Index>(slices, runtime.max_threads) : slices;
  if (most == 1) return parts;
  parts.tasks = std::clamp<Index>(runtime.executor->concurrency(), 1, most);
  if (parts.tasks > 1)
    parts.slices_per_task =
        std::clamp<Index>(std::min(slices, jobs) / parts.tasks, 1, kSlicesPerTask);
  return parts;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
