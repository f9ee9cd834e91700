// Running a program of phases on an executor's tasks. A phase has the same number of slices
// for each task, and ends before the next begins.
//
// There is no barrier, because an executor need not run its tasks at once. A task claims its own
// slices, then any that are still unclaimed, and waits only for slices that another task is
// running. So one task can finish the program alone, a late one catches up, and a fast one helps a
// slow one. In return, a slice may leave nothing in its task's own variables for a later phase.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "rnnkit/detail/base/cache.hpp"
#include "rnnkit/detail/base/float_mode.hpp"
#include "rnnkit/runtime.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The team's shared state lives on the caller's stack, two lines for each slice.
inline constexpr int kMaxSlices = 64;

struct TeamSize {
  int tasks;
  int slices_each;

  int slices() const { return tasks * slices_each; }
};

/// One task's handle on the team.
class Team {
 public:
  /// Calls program(team) in each task. All must go through the same phases.
  template <class Program>
  static void run(Executor* executor, TeamSize size, const Program& program) {
    if (size.tasks > 1) return run_together(*executor, size, program);
    const KernelFloatMode mode;
    Team alone(nullptr, size, 0);
    program(alone);
  }

  /// Calls work(slice) once for each slice, in some task, and returns when all have finished.
  template <class Work>
  void phase(const Work& work) {
    if (held_slice_ != kNoSlice) return work(held_slice_);
    run_phase([](const void* erased, int slice) { (*static_cast<const Work*>(erased))(slice); },
              &work);
  }

  /// Calls phases(). If no slice reads there what another writes, they are joined into one phase.
  template <class Phases>
  void join_if(bool slices_are_independent, const Phases& phases) {
    if (!slices_are_independent || held_slice_ != kNoSlice) return phases();
    phase([&](int slice) {
      held_slice_ = slice;
      phases();
      held_slice_ = kNoSlice;
    });
  }

 private:
  using ErasedWork = void (*)(const void* work, int slice);

  /// Counts of phases. They lie apart so that waiting for one does not slow claiming the other.
  struct Progress {
    alignas(kLineBytes) std::atomic<Index> claimed;
    alignas(kLineBytes) std::atomic<Index> finished;
  };

  static constexpr int kNoSlice = -1;
  /// About a microsecond, in which a running task would have claimed its slice.
  static constexpr int kSpinsBeforeTaking = 64;
  /// Beyond this the slice's task has probably lost its core, and may be waiting for this one.
  static constexpr int kSpinsBeforeYielding = 1024;

  Team(Progress* progress, TeamSize size, int task)
      : progress_(progress),
        size_(size),
        task_(task),
        held_slice_(size.tasks == 1 ? 0 : kNoSlice) {}

  template <class Program>
  static void run_together(Executor& executor, TeamSize size, const Program& program) {
    struct Shared {
      Progress progress[kMaxSlices];
      const Program* program;
      TeamSize size;
    } shared;
    for (int slice = 0; slice < size.slices(); ++slice) {
      shared.progress[slice].claimed.store(0, std::memory_order_relaxed);
      shared.progress[slice].finished.store(0, std::memory_order_relaxed);
    }
    shared.program = &program;
    shared.size = size;
    const auto task = [](void* erased, int index) {
      Shared& all = *static_cast<Shared*>(erased);
      const KernelFloatMode mode;
      Team team(all.progress, all.size, index);
      (*all.program)(team);
    };
    executor.run(size.tasks, task, &shared);
  }

  void run_phase(ErasedWork run_slice, const void* work) {
    const int slices = size_.slices();
    const int own = task_ * size_.slices_each;
    const auto try_to_run = [&](int slice) {
      if (!claim(progress_[slice])) return false;
      run_slice(work, slice);
      progress_[slice].finished.store(phase_ + 1, std::memory_order_release);
      return true;
    };
    for (int slice = own; slice < own + size_.slices_each; ++slice) try_to_run(slice);

    // Others' slices go last to first, the other way from their owners. A task's only slice is
    // given a moment, unless it had to be taken last time: its weights are in that task's cache.
    for (int turn = 1; turn <= slices - size_.slices_each; ++turn) {
      const int slice = own >= turn ? own - turn : own - turn + slices;
      const std::uint64_t bit = std::uint64_t{1} << slice;
      const bool is_patient = size_.slices_each == 1 && (taken_last_time_ & bit) == 0;
      const bool is_finished = is_patient && await(progress_[slice], kSpinsBeforeTaking);
      taken_last_time_ =
          !is_finished && try_to_run(slice) ? taken_last_time_ | bit : taken_last_time_ & ~bit;
    }
    for (int slice = 0; slice < slices; ++slice) {
      if (await(progress_[slice], kSpinsBeforeYielding)) continue;
      while (!await(progress_[slice], 1)) std::this_thread::yield();
    }
    ++phase_;
  }

  bool claim(Progress& slice) const {
    Index unclaimed = phase_;
    return slice.claimed.load(std::memory_order_relaxed) == unclaimed &&
           slice.claimed.compare_exchange_strong(unclaimed, phase_ + 1);
  }

  /// Whether the slice finishes within so many spins.
  bool await(const Progress& slice, int spins) const {
    for (; spins > 0; --spins, relax()) {
      if (slice.finished.load(std::memory_order_acquire) > phase_) return true;
    }
    return false;
  }

  static void relax() {
#if defined(__x86_64__) || defined(_M_X64)
    _mm_pause();
#elif defined(__aarch64__) && defined(__GNUC__)
    asm volatile("isb");
#endif
  }

  Progress* progress_;
  TeamSize size_;
  int task_;
  int held_slice_;  ///< The slice that phases run on without synchronising, if any.
  Index phase_ = 0;
  std::uint64_t taken_last_time_ = 0;  ///< A bit for each slice.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
