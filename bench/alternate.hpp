// Benchmarks of one time over another. Clock speeds drift within seconds, so the two sides take
// short turns, and the median of the rounds' ratios is what counts.
#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <optional>
#include <string>

#include "contender.hpp"
#include "rnnkit_workload.hpp"

namespace bench {

/// Runs a benchmark's rounds, on manual time. Sets `ratio`, and returns the subject's median
/// seconds.
double alternate(benchmark::State& state, Workload& subject, Workload& reference);

struct Side {
  Side(Shape side_shape, MakeWorkload make_workload);
  Side(Shape side_shape, const Usage& usage);  ///< rnnkit

  Shape shape;
  MakeWorkload make;
};

struct Alternation {
  std::string name;
  Side subject;
  Side reference;
  std::map<std::string, double> counters = {};  ///< Constants to show beside the ratio.
  std::optional<double> tolerance = {};         ///< Set if the sides' results must agree.
  int rounds = 11;
  int peak_threads = 0;  ///< Above 0, it also gives the share of so many threads' FMA peak.
};

/// The benchmark's time is the subject's. Its counters are `ratio`, the subject's time over the
/// reference's, and `GFLOP/s`, the subject's speed on all the products of its shape. Sides that
/// must agree also give `error`, the largest difference in y.
void register_alternation(const Alternation& alternation);

}  // namespace bench
