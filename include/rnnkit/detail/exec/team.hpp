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
//
// A task waits on one counter for the whole team, and looks at others' slices only as fast as time
// passes. So its work in a phase does not grow with the team.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "rnnkit/detail/exec/timings.hpp"
#include "rnnkit/detail/plan/partition.hpp"
#include "rnnkit/detail/util/float_mode.hpp"
#include "rnnkit/types/runtime.hpp"

// The benchmarks define this, to count how often a task reads what others write.
#ifndef RNNKIT_ON_POLL
#define RNNKIT_ON_POLL()
#endif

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
  /// The whole call's partition. It has one slice if the call runs alone in spite of its plan.
  const Partition& partition() const { return *partition_; }

 private:
  static constexpr Partition kAlone = {};
  static constexpr int kMaxDepth = 4;  ///< Of teams within teams.

  /// The last phase in which a slice was claimed.
  struct alignas(kLineBytes) Claim {
    std::atomic<Index> phase;
  };

  /// For a team at each depth: kMaxSlices times the last phase that it has finished.
  struct alignas(kLineBytes) Counters {
    std::atomic<Index> at_depth[kMaxDepth];
  };

  struct Shared {
    Claim claims[kMaxSlices];
    Counters counters[kMaxSlices / 2];  ///< A team that counts has two slices or more.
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

  Team(Shared& shared, Index task)
      : shared_(&shared),
        partition_(shared.partition),
        own_{task * partition_->slices_per_task, (task + 1) * partition_->slices_per_task} {
    become({0, partition_->slices()}, 0);
  }

  /// A team's counter is not on the line of its parent's, on which idle tasks wait.
  void become(Range slices, Index depth) {
    slices_ = slices;
    depth_ = depth;
    counter_ =
        &shared_->counters[std::min(slices.begin + 2 * depth, slices.end - 1) / 2].at_depth[depth];
  }

  /// It is not inlined, so that a call's checks do not find the team on the stack.
  static RNNKIT_NOINLINE void run_on_threads(Executor& executor, const Partition& partition,
                                             Driver driver, const void* context) {
    Shared shared;
    for (Index slice = 0; slice < partition.slices(); ++slice) {
      shared.claims[slice].phase.store(0, std::memory_order_relaxed);
      for (std::atomic<Index>& counter : shared.counters[slice / 2].at_depth)
        counter.store(0, std::memory_order_relaxed);
    }
    shared.partition = &partition;
    shared.driver = driver;
    shared.context = context;
    executor.run(static_cast<int>(partition.tasks), run_task, &shared);
    // A pool that is full or shutting down may have run no task. Any one does all that is left.
    if (!shared.is_finished.load(std::memory_order_relaxed)) run_task(&shared, 0);
  }

  static void run_task(void* erased, int task) {
    Shared& shared = *static_cast<Shared*>(erased);
    const KernelFloatMode mode;
    Team team(shared, task);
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
    if (finished != kNone) finish(finished, slices());
    const Range own =
        slices_.contains(own_.begin) ? own_ & slices_ : Range{slices_.end, slices_.end};
    while (tried < own.size()) {
      if (const Index slice = own.begin + tried++; claim(slice)) return slice - slices_.begin;
    }
    // A slice's weights are in its owner's cache, so the owner is given a moment. But not if it has
    // several, or seems to be absent.
    for (bool is_eager = tried > own.size() || own_.size() > 1; tried < slices();
         is_eager = false) {
      // Others' slices go last to first, the other way from their owners.
      Index slice = own.end - 1 - tried++;
      if (slice < slices_.begin) slice += slices();
      const std::uint64_t bit = std::uint64_t{1} << slice;
      if (await(is_eager || (taken_last_time_ & bit) != 0 ? 1 : kSpinsBeforeTaking)) return kNone;
      const bool is_taken = claim(slice);
      taken_last_time_ = is_taken ? taken_last_time_ | bit : taken_last_time_ & ~bit;
      if (is_taken) return slice - slices_.begin;
    }
    wait();
    return kNone;
  }

  bool is_claimed(Index slice) const {
    RNNKIT_ON_POLL();
    return shared_->claims[slice].phase.load(std::memory_order_relaxed) >= phase_;
  }

  bool claim(Index slice) const {
    RNNKIT_ON_POLL();
    std::atomic<Index>& claimed = shared_->claims[slice].phase;
    Index last = claimed.load(std::memory_order_relaxed);
    return last < phase_ && claimed.compare_exchange_strong(last, phase_);
  }

  /// Counts one of a phase's `count` parts as finished. Each adds 1, and the first also adds the
  /// rest of the way to this phase. So the counter arrives there with the last.
  void finish(Index part, Index count) const {
    const Index phases =
        part == 0 ? phase_ - counter_->load(std::memory_order_relaxed) / kMaxSlices : 0;
    counter_->fetch_add(part == 0 ? 1 + phases * kMaxSlices - count : 1, std::memory_order_release);
  }

  /// Whether the team finishes this phase within so many spins.
  bool await(int spins) const {
    for (;; relax()) {
      RNNKIT_ON_POLL();
      if (counter_->load(std::memory_order_acquire) >= phase_ * kMaxSlices) return true;
      if (--spins == 0) return false;
    }
  }

  void wait() const {
    if (await(kSpinsBeforeYielding)) return;
    while (!await(1)) std::this_thread::yield();
  }

  static void relax() {
#if RNNKIT_SSE2
    _mm_pause();
#elif defined(__aarch64__) && RNNKIT_GNU_EXTENSIONS
    asm volatile("isb");
#endif
  }

  Shared* shared_ = nullptr;
  const Partition* partition_ = &kAlone;
  std::atomic<Index>* counter_ = nullptr;
  Index depth_ = 0;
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
        depth_(team.depth_),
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
    team_.become(all_, depth_);
    team_.last_phase_ = outer_last_phase_;
    team_.start_phase(end_phase_);
    slice.index = size == 1 ? team_.next_slice(finished, tried_) : next_part(finished, size);
    if (slice.index == kNone) return;
    team_.become(all_.block(all_.begin + slice.index * size, size), depth_ + 1);
    team_.phase_ = first_phase_;
    team_.last_phase_ = end_phase_ - 1;
  }

  /// The first task to come out of a part claims its first slice, and counts it as finished.
  Index next_part(Index finished, Index size) {
    if (finished != kNone && team_.claim(all_.begin + finished * size))
      team_.finish(finished, slice.count);
    const Index own = all_.contains(team_.own_.begin) ? (team_.own_.begin - all_.begin) / size : 0;
    while (tried_ < slice.count) {
      if (team_.await(tried_ == 0 ? 1 : kSpinsBeforeTaking)) return kNone;
      const Index part = (own + tried_++) % slice.count;
      if (!team_.is_claimed(all_.begin + part * size)) return part;
    }
    team_.wait();
    return kNone;
  }

  Team& team_;
  Range all_;
  Index depth_;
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
  const TimedCall call(executor, partition);
  if (!call.is_shared()) {
    const KernelFloatMode mode;
    Team alone;
    return driver(alone, context);
  }
  run_on_threads(*executor, partition, driver, context);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
