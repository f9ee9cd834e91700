// Which sequences are live at which step, and how their rows are numbered.
//
// The drivers count steps in the order in which a direction takes them: in reverse, step 0 is each
// sequence's own last time. They know a sequence by its slot, and slots are in order of falling
// length. So in either direction, the live slots of a step are a prefix that only shrinks.
//
// A mask takes its steps out of a sequence, which is then simply shorter. Only the caller's tensors
// still have the holes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "rnnkit/detail/plan/batch_rows.hpp"
#include "rnnkit/detail/util/range.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Some steps of some slots. Its live rows are numbered from 0, step by step.
struct Chunk {
  Range steps;
  Range slots;
};

class Schedule {
 public:
  /// The bytes that a schedule needs for a batch of at most `rows` live rows. That is the same with
  /// and without lengths, so that a workspace serves any.
  static Index bytes(const Batch& batch, Index rows) {
    const Index slots = batch.batch_size;
    return (2 * slots + 1) * Index{sizeof(Index)} +
           (batch.mask ? (slots + rows) * Index{sizeof(std::int32_t)} : 0);
  }

  Schedule(const Batch& batch, void* memory)
      : batch_(batch),
        lengths_(batch.lengths),
        sequences_(static_cast<Index*>(memory)),
        rows_before_slot_(sequences_ + batch.batch_size),
        steps_(batch.batch_size > 0 ? batch.seq_length : 0) {
    if (batch.batch_size == 0) return;
    if (batch.mask) {
      apply_mask();
    } else if (has_lengths()) {
      sort_slots();
    }
  }

  bool has_lengths() const { return lengths_ != nullptr; }
  bool has_mask() const { return times_ != nullptr; }
  /// All the slots, for the length of the longest sequence.
  Chunk all() const { return {{0, steps_}, {0, batch_.batch_size}}; }

  Index sequence(Index slot) const { return has_lengths() ? sequences_[slot] : slot; }
  Index length(Index slot) const { return has_lengths() ? lengths_[sequences_[slot]] : steps_; }
  Index time(Index step, Index slot, bool reversed) const {
    return reversed ? length(slot) - 1 - step : step;
  }
  /// The time of a step in the caller's tensors, which have a mask's holes.
  Index caller_time(Index step, Index slot, bool reversed) const {
    const Index own = time(step, slot, reversed);
    return has_mask() ? times_[rows_before_slot_[slot] + own] : own;
  }

  /// The slots among `slots` that have a step. Some sequence of the batch must have it.
  Range live(Range slots, Index step) const {
    return has_lengths() ? Range{slots.begin, first_ended(slots, step)} : slots;
  }

  /// The rows that some slots have before `step`.
  RNNKIT_INLINE Index rows_before(Range slots, Index step) const {
    return has_lengths() ? count_rows_before(slots, step) : step * slots.size();
  }

  /// The number of a step's first row among all the rows of the batch.
  Index first_row(Index step) const { return rows_before(all().slots, step); }
  /// The number of a step's first row within a chunk.
  RNNKIT_INLINE Index first_row(const Chunk& chunk, Index step) const {
    return rows_before(chunk.slots, step) - rows_before(chunk.slots, chunk.steps.begin);
  }
  Index count(const Chunk& chunk) const { return first_row(chunk, chunk.steps.end); }

  /// The first of the chunk's steps that has `rows` or more rows before it, or else its end.
  RNNKIT_NOINLINE Index step_after(const Chunk& chunk, Index rows) const {
    Range steps = chunk.steps;
    if (!has_lengths())
      return std::clamp(ceil_div(rows, chunk.slots.size()), steps.begin, steps.end);
    while (!steps.empty()) {
      const Index middle = steps.begin + steps.size() / 2;
      steps = rows_before(chunk.slots, middle) < rows ? Range{middle + 1, steps.end}
                                                      : Range{steps.begin, middle};
    }
    return steps.begin;
  }

  /// A slice of the slots that has its share of the rows.
  Range slots_of(Slice slice) const {
    const Index slots = batch_.batch_size;
    if (slice.count == 1 || !has_lengths() || steps_ == 0) return slice.of(slots);
    const Index* const before = rows_before_slot_;
    const Range rows = slice.of(before[slots]);
    return {std::lower_bound(before, before + slots, rows.begin) - before,
            slice.index + 1 == slice.count
                ? slots
                : std::lower_bound(before, before + slots, rows.end) - before};
  }

  /// The longest start of some of a chunk's rows that is a rectangle: whole steps with the same
  /// live slots, or a part of one step.
  RNNKIT_INLINE Chunk rectangle(const Chunk& chunk, Range rows) const {
    const bool is_whole = !has_lengths() && rows.size() == chunk.steps.size() * chunk.slots.size();
    return is_whole ? chunk : find_rectangle(chunk, rows);
  }

  /// The first of `slots`, as far as they hold consecutive sequences of one length. Their rows are
  /// evenly spaced in any tensor.
  Range run(Range slots) const {
    Index end = has_lengths() ? slots.begin + 1 : slots.end;
    while (end < slots.end && !has_mask() && sequence(end) == sequence(end - 1) + 1 &&
           length(end) == length(slots.begin)) {
      ++end;
    }
    return {slots.begin, end};
  }

  bool has_resets() const { return batch_.resets != nullptr; }

  /// Whether a reset cuts a live slot's sequence just before this step.
  RNNKIT_NOINLINE bool is_cut(Index step, Index slot, bool reversed) const {
    if (reversed && step == 0) return false;
    // The flag is on the later of the two times.
    const Index later = caller_time(reversed ? step - 1 : step, slot, reversed);
    const bool is_packed = batch_.layout == Layout::kPacked;
    return batch_.resets[is_packed ? first_row(later) + slot
                                   : padded_row(batch_, later, sequence(slot))] != 0;
  }

  RNNKIT_INLINE bool is_any_cut(Index step, Range slots, bool reversed) const {
    for (Index slot = slots.begin; has_resets() && slot < slots.end; ++slot) {
      if (is_cut(step, slot, reversed)) return true;
    }
    return false;
  }

  /// The first of some steps, as far as no sequence among its live slots ends or is cut.
  RNNKIT_INLINE Range unbroken(Range steps, Range live_slots, bool reversed) const {
    steps.end = std::min(steps.end, length(live_slots.end - 1));
    for (Index step = steps.begin + 1; has_resets() && step < steps.end; ++step) {
      if (is_any_cut(step, live_slots, reversed)) return {steps.begin, step};
    }
    return steps;
  }

 private:
  RNNKIT_NOINLINE void apply_mask() {
    const Index slots = batch_.batch_size;
    auto* const lengths = reinterpret_cast<std::int32_t*>(rows_before_slot_ + slots + 1);
    for (Index n = 0; n < slots; ++n) lengths[n] = static_cast<std::int32_t>(real_steps(batch_, n));
    lengths_ = lengths;
    sort_slots();
    std::int32_t* next = times_ = lengths + slots;
    for (Index slot = 0; slot < slots; ++slot) {
      for (std::int32_t time = 0; time < length_of(batch_, sequences_[slot]); ++time) {
        if (!is_masked(batch_, time, sequences_[slot])) *next++ = time;
      }
    }
  }

  RNNKIT_NOINLINE void sort_slots() {
    const Index slots = batch_.batch_size;
    const std::int32_t* const lengths = lengths_;
    for (Index slot = 0; slot < slots; ++slot) sequences_[slot] = slot;
    std::sort(sequences_, sequences_ + slots, [=](Index a, Index b) {
      return lengths[a] != lengths[b] ? lengths[a] > lengths[b] : a < b;
    });
    rows_before_slot_[0] = 0;
    for (Index slot = 0; slot < slots; ++slot)
      rows_before_slot_[slot + 1] = rows_before_slot_[slot] + length(slot);
    steps_ = length(0);
  }

  RNNKIT_NOINLINE Index count_rows_before(Range slots, Index step) const {
    if (slots.empty()) return 0;
    const Index ended = first_ended(slots, step);
    return (ended - slots.begin) * step + rows_before_slot_[slots.end] - rows_before_slot_[ended];
  }

  RNNKIT_NOINLINE Index first_ended(Range slots, Index step) const {
    const auto is_live = [&](Index sequence) { return lengths_[sequence] > step; };
    return std::partition_point(sequences_ + slots.begin, sequences_ + slots.end, is_live) -
           sequences_;
  }

  Chunk find_rectangle(const Chunk& chunk, Range rows) const {
    const Index step =
        step_after(chunk, rows_before(chunk.slots, chunk.steps.begin) + rows.begin + 1) - 1;
    const Range slots = live(chunk.slots, step);
    const Index skipped = rows.begin - first_row(chunk, step);
    if (skipped > 0 || rows.size() < slots.size())
      return {{step, step + 1}, slots.block(slots.begin + skipped, rows.size())};
    return {{step, std::min(length(slots.end - 1), step + rows.size() / slots.size())}, slots};
  }

  const Batch& batch_;
  const std::int32_t* lengths_;
  std::int32_t* times_ = nullptr;  ///< The times that a mask keeps, slot after slot.
  Index* sequences_;               ///< The sequence in each slot.
  Index* rows_before_slot_;        ///< The sum of the lengths of the slots before each.
  Index steps_;
};

/// Where steps are cut into chunks or segments.
struct Interval {
  Index rows;       ///< From one cut to the next: a multiple of the number of slots.
  Index most_rows;  ///< Between two cuts, since no step is divided.
};

/// The steps of a chunk, cut wherever its slots have had a multiple of the interval's rows. So the
/// cuts do not depend on where the chunk starts. There is at least one range: with no steps, states
/// still pass through.
class StepRanges {
 public:
  RNNKIT_INLINE StepRanges(const Schedule& schedule, const Chunk& whole, const Interval& interval)
      : schedule_(schedule), whole_(whole), interval_(interval) {
    if (whole.steps.empty() || rows_before(whole.steps.end - 1) < interval.rows) return;
    first_ = rows_before(whole.steps.begin) / interval.rows;
    size_ = rows_before(whole.steps.end - 1) / interval.rows + 1 - first_;
  }

  Index size() const { return size_; }
  Range operator[](Index index) const {
    return {index == 0 ? whole_.steps.begin : cut(index),
            index + 1 == size_ ? whole_.steps.end : cut(index + 1)};
  }

 private:
  Index rows_before(Index step) const { return schedule_.rows_before(whole_.slots, step); }
  Index cut(Index index) const {
    return schedule_.step_after(whole_, (first_ + index) * interval_.rows);
  }

  const Schedule& schedule_;
  Chunk whole_;
  Interval interval_;
  Index first_ = 0;
  Index size_ = 1;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
