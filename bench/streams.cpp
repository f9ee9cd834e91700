#include "streams.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <vector>

#include <rnnkit/stream.hpp>

#include "alternate.hpp"
#include "baseline/fixed_lstm.hpp"

namespace bench {
namespace {

constexpr Index kSteps = 256;

rnnkit::Stream<float> open_stream(const Problem& problem, bool fast_activations = false) {
  rnnkit::Stream<float> stream;
  const rnnkit::Status status =
      stream.open(problem.shape.config, problem.params, {1, {}, fast_activations});
  if (!status.ok()) throw std::runtime_error(status.message());
  return stream;
}

/// One sequence through one layer.
class StreamWorkload final : public Workload {
 public:
  StreamWorkload(const Problem& problem, Results& results, Index steps_in_a_call, bool fast)
      : problem_(problem),
        results_(results),
        steps_(steps_in_a_call),
        stream_(open_stream(problem, fast)) {}

  void run() override {
    const rnnkit::Config& config = problem_.shape.config;
    std::copy(problem_.hx.begin(), problem_.hx.end(), stream_.h().data);
    std::copy(problem_.cx.begin(), problem_.cx.end(), stream_.c().data);
    for (Index step = 0; step < kSteps; step += steps_) {
      stream_.process(problem_.x.data() + step * config.input_size,
                      results_.y.data() + step * config.hidden_size, steps_);
    }
  }

  void collect() override {
    std::copy_n(stream_.h().data, results_.hy.size(), results_.hy.begin());
    std::copy_n(stream_.c().data, results_.cy.size(), results_.cy.begin());
  }

 private:
  const Problem& problem_;
  Results& results_;
  Index steps_;
  rnnkit::Stream<float> stream_;
};

Side streamed(const Shape& shape, Index steps_in_a_call, bool fast = false) {
  return {shape, [=](const Problem& problem, Results& results) {
            return std::make_unique<StreamWorkload>(problem, results, steps_in_a_call, fast);
          }};
}

/// Each time includes one reading of the clock, which `clock_ns` shows.
void time_each_step(benchmark::State& state, const Shape& shape) {
  using Clock = std::chrono::steady_clock;
  using Nanoseconds = std::chrono::duration<double, std::nano>;
  const Problem problem = make_problem(shape);
  Results results = make_results(problem);
  rnnkit::Stream<float> stream = open_stream(problem);
  std::vector<double> steps;
  std::vector<double> readings;
  for ([[maybe_unused]] auto iteration : state) {
    const Clock::time_point before = Clock::now();
    const Clock::time_point start = Clock::now();
    stream.process(problem.x.data() + steps.size() % kSteps, results.y.data());
    steps.push_back(Nanoseconds(Clock::now() - start).count());
    readings.push_back(Nanoseconds(start - before).count());
  }
  std::sort(steps.begin(), steps.end());
  std::sort(readings.begin(), readings.end());
  state.counters["median_ns"] = steps[steps.size() / 2];
  state.counters["p99.9_ns"] = steps[steps.size() - 1 - steps.size() / 1000];
  state.counters["clock_ns"] = readings[readings.size() / 2];
}

}  // namespace

void register_streams() {
  constexpr int kTimedSteps = 1'000'000;
  const auto label = [](Index size) { return "/H:" + std::to_string(size); };
  for (const Index size : {8, 12, 16, 24, 32, 40, 64, 96, 128, 256}) {
    const Shape shape = lstm_shape(false, kSteps, 1, 1, size);
    register_alternation({"stream/one-step" + label(size),
                          streamed(shape, 1),
                          streamed(shape, kSteps),
                          {},
                          kIdentical});
  }
  for (const Index size : kFixedLstmSizes) {
    const Shape shape = lstm_shape(false, kSteps, 1, 1, size);
    for (const bool fast : {false, true}) {
      register_alternation({(fast ? "stream/fast-fixed-eigen" : "stream/fixed-eigen") + label(size),
                            streamed(shape, kSteps, fast),
                            {shape, make_fixed_lstm_workload},
                            {},
                            kWithinRounding});
    }
  }
  for (const Index size : {16, 40}) {
    benchmark::RegisterBenchmark(("stream/tail" + label(size)).c_str(), time_each_step,
                                 lstm_shape(false, kSteps, 1, 1, size))
        ->Iterations(kTimedSteps);
  }
}

}  // namespace bench
