// An Executor on OpenMP's threads. This is the one header that needs OpenMP.
#pragma once

#ifndef _OPENMP
#error "<rnnkit/openmp.hpp> needs OpenMP: link rnnkit::openmp, or compile with -fopenmp"
#endif

#include <omp.h>

#include "rnnkit/runtime.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

/// Follows omp_set_num_threads() and OMP_NUM_THREADS. It has no state, so threads may share it.
inline Executor* openmp() noexcept {
  class OpenMp final : public Executor {
   public:
    int concurrency() const noexcept override {
      const bool can_fork = omp_get_active_level() < omp_get_max_active_levels();
      return can_fork ? omp_get_max_threads() : 1;
    }

    void run(int tasks, void (*task)(void*, int), void* arg) noexcept override {
#pragma omp parallel for num_threads(tasks) schedule(static, 1)
      for (int index = 0; index < tasks; ++index) task(arg, index);
    }
  };
  static OpenMp executor;
  return &executor;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
