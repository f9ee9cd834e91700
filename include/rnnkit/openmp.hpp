// An Executor on OpenMP's threads. This is the one header that needs OpenMP.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#ifndef _OPENMP
#error "<rnnkit/openmp.hpp> needs OpenMP: link rnnkit::openmp, or compile with -fopenmp"
#endif

#include <omp.h>

// LLVM's runtime starts new threads in a child of fork, and needs no watching.
#if defined(_LIBGOMP_OMP_LOCK_DEFINED) && !defined(_WIN32)
#define RNNKIT_WATCHES_FORKS
#include <pthread.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif
#endif

#include "rnnkit/types/runtime.hpp"

namespace rnnkit {
namespace detail {

/// libgomp's threads belong to the thread that started them. A child of fork has none of them, and
/// would wait for them for ever. The host's own regions may have started them, so this is set after
/// the fork of any process that has had a second thread.
inline thread_local bool has_lost_team = false;

#ifdef RNNKIT_WATCHES_FORKS
#if __has_include(<sys/single_threaded.h>)
inline thread_local bool may_have_team = false;
inline const int kForkWatch = pthread_atfork([] { may_have_team = !__libc_single_threaded; },
                                             nullptr, [] { has_lost_team |= may_have_team; });
#else
inline const int kForkWatch = pthread_atfork(nullptr, nullptr, [] { has_lost_team = true; });
#endif
#endif

}  // namespace detail

inline namespace RNNKIT_ABI {

/// Follows omp_set_num_threads() and OMP_NUM_THREADS. Threads may share it.
inline Executor* openmp() noexcept {
  using detail::has_lost_team;

  class OpenMp final : public Executor {
   public:
    int concurrency() const noexcept override {
#if _OPENMP >= 200805
      const bool can_nest = omp_get_active_level() < omp_get_max_active_levels();
#else  // Microsoft's compiler has OpenMP 2.0, which does not count levels.
      const bool can_nest = !omp_in_parallel() || omp_get_nested();
#endif
      return can_nest && !has_lost_team ? omp_get_max_threads() : 1;
    }

    void run(int tasks, void (*task)(void*, int), void* arg) noexcept override {
      // The team keeps its usual size, because libgomp ends the threads that a smaller one omits.
#pragma omp parallel for if (!has_lost_team) schedule(static, 1)
      for (int index = 0; index < tasks; ++index) task(arg, index);
    }
  };
  static OpenMp executor;
  return &executor;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
