// Which sequences are live at which step.
//
// The drivers count steps in the order in which a lane takes them: for a reverse lane, step 0 is
// each sequence's own last time. They know a sequence by its slot, and slots are in order of
// falling length. So in either direction, the live slots of a step are a prefix that only shrinks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "rnnkit/batch.hpp"
#include "rnnkit/detail/base/carver.hpp"
#include "rnnkit/detail/base/range.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Some steps of some slots. Its live rows are numbered from 0, step by step.
struct Chunk {
  Range steps;
  Range slots;
};

/// Some units of some slots' state.
struct StatePart {
  Range slots;
  Range units;
};

/// There even without lengths, so that a workspace sized without them serves any.
struct ScheduleLayout {
  ScheduleLayout(const Batch& batch, Carver& carver)
      : sequences(carver.array<std::int32_t>(batch.batch_size)),
        rows_before(carver.array<Index>(batch.batch_size + 1)) {}

  std::int32_t* sequences;  ///< Of each slot.
  Index* rows_before;       ///< The sum of the lengths of the slots before each.
};

class Schedule {
 public:
  Schedule(const Batch& batch, const ScheduleLayout& layout)
      : lengths_(batch.lengths),
        layout_(layout),
        slots_(batch.batch_size),
        steps_(slots_ > 0 ? batch.seq_length : 0) {
    if (lengths_ && slots_ > 0) sort_slots();
  }

  /// The length of the longest sequence.
  Index steps() const { return steps_; }
  Index slots() const { return slots_; }
  Chunk all() const { return {{0, steps_}, {0, slots_}}; }

  Index sequence(Index slot) const { return lengths_ ? layout_.sequences[slot] : slot; }
  Index length(Index slot) const { return lengths_ ? lengths_[layout_.sequences[slot]] : steps_; }

  /// Those of `slots` that have this step, which is below steps().
  Range live(Range slots, Index step) const {
    return lengths_ ? Range{slots.begin, first_ended(slots, step)} : slots;
  }

  /// The number, in the chunk, of the first row of `step`.
  RNNKIT_INLINE Index first_row(const Chunk& chunk, Index step) const {
    if (!lengths_) return (step - chunk.steps.begin) * chunk.slots.size();
    return rows_until(chunk.slots, step) - rows_until(chunk.slots, chunk.steps.begin);
  }
  Index count(const Chunk& chunk) const { return first_row(chunk, chunk.steps.end); }

  /// A share of the slots that has its share of the rows.
  Range slots_of(Share share) const {
    if (!lengths_ || steps_ == 0) return share.of(slots_);
    const Index* const before = layout_.rows_before;
    const auto slot_at = [&](Index row) {
      return std::lower_bound(before, before + slots_, row) - before;
    };
    const Range rows = share.of(before[slots_]);
    return {slot_at(rows.begin), share.index + 1 == share.count ? slots_ : slot_at(rows.end)};
  }

  /// The step at which some sequence next ends, or `limit`.
  Index next_end(Range slots, Index step, Index limit) const {
    const Range now = live(slots, step);
    return now.empty() ? limit : std::min(length(now.end - 1), limit);
  }

  /// Covers some of the chunk's rows with patches: chunks in which every row is live. Calls
  /// work(patch, number of its first row).
  template <class Work>
  void for_each_patch(const Chunk& chunk, Range rows, const Work& work) const {
    Index step = chunk.steps.begin;
    Index step_row = 0;
    for (Index row = rows.begin; row < rows.end;) {
      const Range slots = live(chunk.slots, step);
      const Index width = slots.size();
      const Index most_steps = next_end(slots, step, chunk.steps.end) - step;
      const auto whole_steps_in = [&](Index count) {
        return count >= most_steps * width ? most_steps : count / width;
      };
      if (row >= step_row + width) {
        const Index passed = whole_steps_in(row - step_row);
        step += passed;
        step_row += passed * width;
        continue;
      }
      const bool is_partial = row > step_row || rows.end - row < width;
      const Chunk patch =
          is_partial
              ? Chunk{{step, step + 1}, slots.piece(slots.begin + row - step_row, rows.end - row)}
              : Chunk{{step, step + whole_steps_in(rows.end - row)}, slots};
      work(patch, row);
      row += patch.steps.size() * patch.slots.size();
    }
  }

  /// Calls work(run) for runs of slots that hold consecutive sequences of one length, and whose
  /// rows are therefore evenly spaced in any tensor.
  template <class Work>
  RNNKIT_INLINE void for_each_run(Range slots, const Work& work) const {
    for (Range run = {slots.begin, slots.begin}; run.end < slots.end;) {
      run = {run.end, lengths_ ? run.end + 1 : slots.end};
      while (run.end < slots.end && sequence(run.end) == sequence(run.end - 1) + 1 &&
             length(run.end) == length(run.begin)) {
        ++run.end;
      }
      work(run);
    }
  }

 private:
  void sort_slots() {
    std::int32_t* const sequences = layout_.sequences;
    for (Index slot = 0; slot < slots_; ++slot) sequences[slot] = static_cast<std::int32_t>(slot);
    std::sort(sequences, sequences + slots_, [&](std::int32_t a, std::int32_t b) {
      return lengths_[a] != lengths_[b] ? lengths_[a] > lengths_[b] : a < b;
    });
    layout_.rows_before[0] = 0;
    for (Index slot = 0; slot < slots_; ++slot) {
      layout_.rows_before[slot + 1] = layout_.rows_before[slot] + length(slot);
    }
    steps_ = length(0);
  }

  Index first_ended(Range slots, Index step) const {
    const std::int32_t* const sequences = layout_.sequences;
    const auto is_live = [&](std::int32_t index) { return lengths_[index] > step; };
    return std::partition_point(sequences + slots.begin, sequences + slots.end, is_live) -
           sequences;
  }

  /// The rows that these slots have before `step`.
  Index rows_until(Range slots, Index step) const {
    if (slots.empty()) return 0;
    const Index ended = first_ended(slots, step);
    return (ended - slots.begin) * step + layout_.rows_before[slots.end] -
           layout_.rows_before[ended];
  }

  const std::int32_t* lengths_;
  ScheduleLayout layout_;
  Index slots_;
  Index steps_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
