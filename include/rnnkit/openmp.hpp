// An Executor on OpenMP's threads. This is the one header that needs OpenMP.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#ifndef _OPENMP
#error "<rnnkit/openmp.hpp> needs OpenMP: link rnnkit::openmp, or compile with -fopenmp"
#endif

#include <omp.h>

// libgomp's threads belong to the thread that started them. A child of fork has none of them, and
// would wait for them for ever. LLVM's runtime starts new ones.
#if defined(_LIBGOMP_OMP_LOCK_DEFINED) && !defined(_WIN32)
#include <pthread.h>
#endif

#include "rnnkit/types/runtime.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

/// Follows omp_set_num_threads() and OMP_NUM_THREADS. Threads may share it.
inline Executor* openmp() noexcept {
  [[maybe_unused]] static thread_local bool has_started_team = false;
  static thread_local bool has_lost_team = false;

  class OpenMp final : public Executor {
   public:
#if defined(_LIBGOMP_OMP_LOCK_DEFINED) && !defined(_WIN32)
    OpenMp() noexcept {
      pthread_atfork(nullptr, nullptr, [] { has_lost_team = has_started_team; });
    }
#endif

    int concurrency() const noexcept override {
#if _OPENMP >= 200805
      const bool can_nest = omp_get_active_level() < omp_get_max_active_levels();
#else  // Microsoft's compiler has OpenMP 2.0, which does not count levels.
      const bool can_nest = !omp_in_parallel() || omp_get_nested();
#endif
      return can_nest && !has_lost_team ? omp_get_max_threads() : 1;
    }

    void run(int tasks, void (*task)(void*, int), void* arg) noexcept override {
      has_started_team = true;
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
