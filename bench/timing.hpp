// The one timer of the C++ benchmarks. timing.py has its twin.
#pragma once

#include <chrono>

namespace bench {

/// Calls run() for at least `seconds` to warm it up, then times as many calls again.
template <class Run>
double seconds_per_run(const Run& run, double seconds) {
  using Clock = std::chrono::steady_clock;
  auto start = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  long runs = 0;
  do {
    run();
    ++runs;
  } while (elapsed() < seconds);

  start = Clock::now();
  for (long done = 0; done < runs; ++done) run();
  return elapsed() / static_cast<double>(runs);
}

}  // namespace bench
