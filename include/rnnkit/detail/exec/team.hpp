// Running a driver's phases on an executor's tasks. A phase is cut into slices, and ends before the
// next begins. Every task runs the same driver:
//
//   for (const Slice slice : team.phase()) ...          // this task's slices of one phase
//   for (const Slice part : team.split(2, phases)) ...  // two smaller teams, each on its own
//
// There is no barrier, because an executor need not run its tasks at once. A task claims its own
// slices, then any that are still unclaimed, and waits only for slices that another task is
// running. So one task can finish the call alone, a late one catches up, and a fast one helps a
// slow one. In return, a slice may leave nothing in its task's own variables for a later phase, and
// no task may touch shared memory outside a slice.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "rnnkit/detail/plan/partition.hpp"
#include "rnnkit/detail/util/float_mode.hpp"
#include "rnnkit/types/runtime.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One task's handle on the team.
class Team {
 public:
  class Phase;
  class Split;

  /// The calling thread alone.
  Team() = default;

  /// What every task runs, given its handle and the call's context.
  using Driver = void (*)(Team& team, const void* context);

  static void run(Executor* executor, const Partition& partition, Driver driver,
                  const void* context);

  /// Each slice is given to one task. The loop ends when all have finished.
  Phase phase();

  /// Divides the slices evenly into `parts` teams that do not wait for each other. In the loop's
  /// body this team is one of those, and takes at most `phases` phases, counting a split within it
  /// as its own `phases` and one. With more it aborts, since it would skip work. The loop ends when
  /// all have finished.
  Split split(Index parts, Index phases);

  /// Calls work(team) with this team; or unless `is_shared`, once, with a team of one.
  template <class Work>
  void share_if(bool is_shared, const Work& work);

  Index slices() const { return slices_.size(); }

 private:
  /// The numbers of the last phases in which a slice was claimed and finished. They lie apart so
  /// that waiting for one does not slow claiming the other.
  struct Progress {
    alignas(kLineBytes) std::atomic<Index> claimed;
    alignas(kLineBytes) std::atomic<Index> finished;
  };

  struct Shared {
    Progress progress[kMaxSlices];
    const Partition* partition;
    Driver driver;
    const void* context;
    std::atomic<bool> is_finished{false};
  };

  struct End {};

  /// What a range-based for needs of a Phase or a Split.
  template <class Loop>
  struct Iterator {
    RNNKIT_INLINE Slice operator*() const { return loop.slice; }
    RNNKIT_INLINE void operator++() { loop.next(); }
    RNNKIT_INLINE bool operator!=(End /*end*/) const { return loop.slice.index != kNone; }

    Loop& loop;
  };

  /// About a microsecond, in which a running task would have claimed its slice.
  static constexpr int kSpinsBeforeTaking = 64;
  /// After this many spins, a slice's task has probably lost its core, and may need this one.
  static constexpr int kSpinsBeforeYielding = 1024;

  Team(Progress* progress, const Partition& partition, Index task)
      : progress_(progress),
        slices_{0, partition.slices()},
        own_{task * partition.slices_per_task, (task + 1) * partition.slices_per_task} {}

  static void run_task(void* erased, int task) {
    Shared& shared = *static_cast<Shared*>(erased);
    const KernelFloatMode mode;
    Team team(shared.progress, *shared.partition, task);
    shared.driver(team, shared.context);
    shared.is_finished.store(true, std::memory_order_relaxed);
  }

  RNNKIT_INLINE void start_phase(Index phase) {
    if (phase > last_phase_) std::abort();
    phase_ = phase;
  }

  /// Marks the slice that this task has run, if any, as finished. Then claims another, of those
  /// that it has not `tried`; or waits for all and returns kNone. Slices are counted within this
  /// team.
  RNNKIT_NOINLINE Index next_slice(Index finished, Index& tried) {
    if (finished != kNone)
      progress_[slices_.begin + finished].finished.store(phase_, std::memory_order_release);
    const Range own =
        slices_.contains(own_.begin) ? own_ & slices_ : Range{slices_.end, slices_.end};
    while (tried < slices()) {
      // Others' slices go last to first, the other way from their owners.
      const bool is_own = tried < own.size();
      Index slice = is_own ? own.begin + tried : own.end - 1 - tried;
      if (slice < slices_.begin) slice += slices();
      ++tried;
      if (is_own ? claim(slice) : take(slice)) return slice - slices_.begin;
    }
    for (Index slice = slices_.begin; slice < slices_.end; ++slice) {
      if (await(slice, kSpinsBeforeYielding)) continue;
      while (!await(slice, 1)) std::this_thread::yield();
    }
    return kNone;
  }

  bool claim(Index slice) const {
    std::atomic<Index>& claimed = progress_[slice].claimed;
    Index last = claimed.load(std::memory_order_relaxed);
    return last < phase_ && claimed.compare_exchange_strong(last, phase_);
  }

  /// Claims another task's slice. If that is its only one, it is given a moment, since its weights
  /// are in that task's cache; but not if it had to be taken last time.
  bool take(Index slice) {
    const std::uint64_t bit = std::uint64_t{1} << slice;
    const bool is_patient = own_.size() == 1 && (taken_last_time_ & bit) == 0;
    const bool is_taken = !(is_patient && await(slice, kSpinsBeforeTaking)) && claim(slice);
    taken_last_time_ = is_taken ? taken_last_time_ | bit : taken_last_time_ & ~bit;
    return is_taken;
  }

  /// Whether the slice finishes this phase within so many spins.
  bool await(Index slice, int spins) const {
    for (; spins > 0; --spins, relax()) {
      if (progress_[slice].finished.load(std::memory_order_acquire) >= phase_) return true;
    }
    return false;
  }

  static void relax() {
#if RNNKIT_SSE2
    _mm_pause();
#elif defined(__aarch64__) && RNNKIT_GNU_EXTENSIONS
    asm volatile("isb");
#endif
  }

  Progress* progress_ = nullptr;
  Range slices_ = {0, 1};  ///< A team of one slice belongs to this task, and synchronises nothing.
  Range own_ = {0, 1};
  Index phase_ = 0;                    ///< It only grows, and is the same in every task.
  Index last_phase_ = INT64_MAX;       ///< The last that the split in hand allows.
  std::uint64_t taken_last_time_ = 0;  ///< A bit for each slice.
};

class Team::Phase {
 public:
  RNNKIT_INLINE explicit Phase(Team& team) : slice{0, team.slices()}, team_(team) {}

  RNNKIT_INLINE Iterator<Phase> begin() {
    if (slice.count > 1) {
      team_.start_phase(team_.phase_ + 1);
      slice.index = team_.next_slice(kNone, tried_);
    }
    return {*this};
  }
  static End end() { return {}; }
  RNNKIT_INLINE void next() {
    slice.index = slice.count == 1 ? kNone : team_.next_slice(slice.index, tried_);
  }

  Slice slice;

 private:
  Team& team_;
  Index tried_ = 0;
};

/// A part with one slice is claimed whole, like a slice of a phase. A larger one is entered by
/// every task that finds it unfinished, starting with its own.
class Team::Split {
 public:
  Split(Team& team, Index parts, Index phases)
      : slice{0, parts},
        team_(team),
        all_(team.slices_),
        first_phase_(team.phase_),
        end_phase_(team.phase_ + phases + 1),
        outer_last_phase_(team.last_phase_) {}

  RNNKIT_INLINE Iterator<Split> begin() {
    if (slice.count > 1) enter(kNone);
    return {*this};
  }
  static End end() { return {}; }
  RNNKIT_INLINE void next() { slice.count > 1 ? enter(slice.index) : void(slice.index = kNone); }

  Slice slice;

 private:
  RNNKIT_NOINLINE void enter(Index finished) {
    const Index size = all_.size() / slice.count;
    team_.slices_ = all_;
    team_.last_phase_ = outer_last_phase_;
    team_.start_phase(end_phase_);
    slice.index = size == 1 ? team_.next_slice(finished, tried_) : next_part(finished, size);
    if (slice.index == kNone) return;
    team_.slices_ = all_.block(all_.begin + slice.index * size, size);
    team_.phase_ = first_phase_;
    team_.last_phase_ = end_phase_ - 1;
  }

  /// A part is marked as finished on its first slice. Nobody waits for that, so a task may have run
  /// that slice in a later phase by now, and its mark must not be lowered.
  Index next_part(Index finished, Index size) {
    if (finished != kNone) {
      std::atomic<Index>& mark = team_.progress_[all_.begin + finished * size].finished;
      Index last = mark.load(std::memory_order_relaxed);
      if (last < end_phase_) mark.compare_exchange_strong(last, end_phase_);
    }
    const Index own = all_.contains(team_.own_.begin) ? (team_.own_.begin - all_.begin) / size : 0;
    while (tried_ < slice.count) {
      const Index part = (own + tried_++) % slice.count;
      if (!team_.await(all_.begin + part * size, 1)) return part;
    }
    return kNone;
  }

  Team& team_;
  Range all_;
  Index first_phase_;
  Index end_phase_;  ///< The phase in which the parts are claimed and finished.
  Index outer_last_phase_;
  Index tried_ = 0;
};

RNNKIT_INLINE Team::Phase Team::phase() { return Phase(*this); }
RNNKIT_INLINE Team::Split Team::split(Index parts, Index phases) { return {*this, parts, phases}; }

template <class Work>
RNNKIT_INLINE void Team::share_if(bool is_shared, const Work& work) {
  if (is_shared) return work(*this);
  for (const Slice slice : phase()) {
    if (Team alone; slice.index == 0) work(alone);
  }
}

inline void Team::run(Executor* executor, const Partition& partition, Driver driver,
                      const void* context) {
  if (partition.tasks == 1) {
    const KernelFloatMode mode;
    Team alone;
    return driver(alone, context);
  }
  Shared shared;
  for (Index slice = 0; slice < partition.slices(); ++slice) {
    shared.progress[slice].claimed.store(0, std::memory_order_relaxed);
    shared.progress[slice].finished.store(0, std::memory_order_relaxed);
  }
  shared.partition = &partition;
  shared.driver = driver;
  shared.context = context;
  executor->run(static_cast<int>(partition.tasks), run_task, &shared);
  // A pool that is full or shutting down may have run no task. Any one does all that is left.
  if (!shared.is_finished.load(std::memory_order_relaxed)) run_task(&shared, 0);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
