// Running a program of phases on an executor's tasks. A phase has one slice for each task, and
// ends before the next begins.
//
// There is no barrier, because an executor need not run its tasks at once. A task claims its own
// slice, then any that is still unclaimed after a short wait, and waits only for slices that
// another task is running. So one task can finish the program alone and a late one catches up.
// In return, a slice may leave nothing in its task's own variables for a later phase.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "rnnkit/detail/float_mode.hpp"
#include "rnnkit/detail/panels.hpp"
#include "rnnkit/runtime.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The team's shared state lives on the caller's stack, two lines for each task.
inline constexpr int kMaxTasks = 64;

/// One task's handle on the team.
class Team {
 public:
  /// Calls program(team) in each of `tasks` tasks. All must go through the same phases.
  template <class Program>
  static void run(Executor* executor, int tasks, const Program& program) {
    if (tasks > 1) return run_together(*executor, tasks, program);
    const KernelFloatMode mode;
    Team alone(nullptr, 1, 0);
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

  Team(Progress* progress, int tasks, int task)
      : progress_(progress), tasks_(tasks), task_(task), held_slice_(tasks == 1 ? 0 : kNoSlice) {}

  template <class Program>
  static void run_together(Executor& executor, int tasks, const Program& program) {
    struct Shared {
      Progress progress[kMaxTasks];
      const Program* program;
      int tasks;
    } shared;
    for (int slice = 0; slice < tasks; ++slice) {
      shared.progress[slice].claimed.store(0, std::memory_order_relaxed);
      shared.progress[slice].finished.store(0, std::memory_order_relaxed);
    }
    shared.program = &program;
    shared.tasks = tasks;
    const auto task = [](void* erased, int index) {
      Shared& all = *static_cast<Shared*>(erased);
      const KernelFloatMode mode;
      Team team(all.progress, all.tasks, index);
      (*all.program)(team);
    };
    executor.run(tasks, task, &shared);
  }

  void run_phase(ErasedWork run_slice, const void* work) {
    for (int turn = 0; turn < tasks_; ++turn) {
      const int slice = task_ + turn < tasks_ ? task_ + turn : task_ + turn - tasks_;
      const std::uint64_t bit = std::uint64_t{1} << slice;
      const bool expected_elsewhere = slice != task_ && (taken_last_time_ & bit) == 0;
      taken_last_time_ &= ~bit;
      if (!claim_or_await(progress_[slice], expected_elsewhere ? kSpinsBeforeTaking : 0)) continue;
      run_slice(work, slice);
      progress_[slice].finished.store(phase_ + 1, std::memory_order_release);
      taken_last_time_ |= bit;
    }
    ++phase_;
  }

  /// True if this task must run the slice; false once another has finished it.
  bool claim_or_await(Progress& slice, int patience) const {
    for (Index spins = 0;; ++spins) {
      if (spins == patience && slice.claimed.load(std::memory_order_relaxed) == phase_) {
        Index unclaimed = phase_;
        if (slice.claimed.compare_exchange_strong(unclaimed, phase_ + 1)) return true;
      }
      if (slice.finished.load(std::memory_order_acquire) > phase_) return false;
      spins < kSpinsBeforeYielding ? relax() : std::this_thread::yield();
    }
  }

  static void relax() {
#if defined(__x86_64__) || defined(_M_X64)
    _mm_pause();
#elif defined(__aarch64__) && defined(__GNUC__)
    asm volatile("isb");
#endif
  }

  Progress* progress_;
  int tasks_;
  int task_;
  int held_slice_;  ///< The slice that phases run on without synchronising, if any.
  Index phase_ = 0;
  std::uint64_t taken_last_time_ = 0;  ///< A bit for each slice.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
