// Times a workload under Google Benchmark.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>

#include "peak.hpp"
#include "workload.hpp"

namespace bench {

inline constexpr double kGiga = 1e9;

/// Runs the timing loop, and reports GFLOP/s by the wall clock, the FMA peak and the share of it.
/// The peak is the higher of one measured just before the loop and one just after.
inline void measure(benchmark::State& state, Workload& workload, double flops_per_run,
                    rnnkit::Isa isa, int threads) {
  const double peak_before = measure_peak_flops(isa, threads);
  workload.run();  // Brings the data into the cache, as it is for every later run.

  const auto start = std::chrono::steady_clock::now();
  for ([[maybe_unused]] auto iteration : state) workload.run();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const double peak = std::max(peak_before, measure_peak_flops(isa, threads));
  const double rate = flops_per_run * static_cast<double>(state.iterations()) / elapsed.count();
  state.counters["GFLOP/s"] = rate / kGiga;
  state.counters["peak_GFLOP/s"] = peak / kGiga;
  state.counters["peak_percent"] = 100 * rate / peak;
}

}  // namespace bench
