#include "alternate.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "peak.hpp"

namespace bench {
namespace {

constexpr double kTurnSeconds = 0.005;

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void time_alternation(benchmark::State& state, const Alternation& alternation) {
  const Shape& shape = alternation.subject.shape;
  const Contender subject(shape, alternation.subject.make);
  const Contender reference(alternation.reference.shape, alternation.reference.make);
  if (alternation.tolerance) {
    require_agreement(shape, reference.results, subject.results, *alternation.tolerance);
    state.counters["error"] = largest_output_error(reference.results, subject.results);
  }

  const double rate = flop_count(shape) / alternate(state, *subject.workload, *reference.workload);
  state.counters["GFLOP/s"] = rate / 1e9;
  if (const int threads = alternation.peak_threads; threads > 0)
    state.counters["peak_percent"] = 100 * rate / measure_peak_flops(threads);
  for (const auto& [name, value] : alternation.counters) state.counters[name] = value;
}

}  // namespace

double alternate(benchmark::State& state, Workload& subject, Workload& reference) {
  std::vector<double> times;
  std::vector<double> ratios;
  for ([[maybe_unused]] auto round : state) {
    const double time = subject.time(kTurnSeconds);
    times.push_back(time);
    ratios.push_back(time / reference.time(kTurnSeconds));
    state.SetIterationTime(time);
  }
  state.counters["ratio"] = median(ratios);
  return median(times);
}

Side::Side(Shape side_shape, MakeWorkload make_workload)
    : shape(std::move(side_shape)), make(std::move(make_workload)) {}

Side::Side(Shape side_shape, const Usage& usage)
    : Side(std::move(side_shape), [usage](const Problem& problem, Results& results) {
        return make_rnnkit_workload(problem, results, usage);
      }) {}

void register_alternation(const Alternation& alternation) {
  benchmark::RegisterBenchmark(alternation.name.c_str(), time_alternation, alternation)
      ->Iterations(alternation.rounds)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace bench
