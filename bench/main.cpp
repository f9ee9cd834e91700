// Times rnnkit beside the Eigen baseline on each shape of a table, and runs the ratios and sweeps.
#include <benchmark/benchmark.h>
#include <CLI/CLI.hpp>

#include <exception>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <rnnkit/api.hpp>

#include "baseline/eigen_workload.hpp"
#include "custom_cells.hpp"
#include "measure.hpp"
#include "ratios.hpp"
#include "rnnkit_workload.hpp"
#include "scans.hpp"
#include "shapes.hpp"
#include "streams.hpp"
#include "sweeps.hpp"
#include "workload.hpp"

namespace bench {
namespace {

/// Both contenders on one shape and thread count, checked against each other.
struct Contest {
  Contest(const Shape& shape, int thread_count)
      : threads(thread_count),
        problem(make_problem(shape)),
        rnnkit_results(make_results(problem)),
        eigen_results(make_results(problem)),
        rnnkit(make_rnnkit_workload(problem, rnnkit_results, {threads})),
        eigen(make_eigen_workload(problem, eigen_results, threads)) {
    rnnkit->run();
    eigen->run();
    require_agreement(shape, rnnkit_results, eigen_results);
  }

  int threads;
  Problem problem;
  Results rnnkit_results;
  Results eigen_results;
  std::unique_ptr<Workload> rnnkit;
  std::unique_ptr<Workload> eigen;
};

/// Keeps the latest contest, since Google Benchmark enters each benchmark several times.
class ContestCache {
 public:
  Contest& get(const Shape& shape, int threads) {
    if (!contest_ || shape_ != &shape || contest_->threads != threads) {
      contest_.reset();
      contest_ = std::make_unique<Contest>(shape, threads);
      shape_ = &shape;
    }
    return *contest_;
  }

 private:
  const Shape* shape_ = nullptr;
  std::unique_ptr<Contest> contest_;
};

void register_contest(const Shape& shape, int threads, ContestCache& cache) {
  const auto add = [&](const std::string& contender, std::unique_ptr<Workload> Contest::*workload) {
    const std::string name = contender + "/" + shape.name + "/threads:" + std::to_string(threads);
    const auto body = [&shape, &cache, threads, workload](benchmark::State& state) {
      measure(state, *(cache.get(shape, threads).*workload), flop_count(shape), rnnkit::Isa::kBest,
              threads);
    };
    benchmark::RegisterBenchmark(name.c_str(), body)->UseRealTime()->Unit(benchmark::kMicrosecond);
  };
  add("rnnkit", &Contest::rnnkit);
  add("eigen", &Contest::eigen);
}

int run(int argc, char** argv) {
  constexpr int kMaxThreads = 1024;
  std::string path = RNNKIT_DEFAULT_SHAPES;
  std::vector<int> thread_counts = {1, 2};
  CLI::App app("Times rnnkit beside an Eigen baseline, after checking that their results agree.");
  app.add_option("--shapes", path, "A table of shapes")->capture_default_str();
  app.add_option("--threads", thread_counts, "Thread counts")
      ->delimiter(',')
      ->check(CLI::Range(1, kMaxThreads))
      ->capture_default_str();
  app.footer(
      "Other flags go to Google Benchmark. --benchmark_filter chooses among:\n"
      "  rnnkit/, eigen/  each shape of the table (the default)\n"
      "  ratio/           one way of calling against another\n"
      "  custom/          custom cells against the built-in ones\n"
      "  stream/          a Stream on small models\n"
      "  scan/            the selective scan, the matrix state and the convolution\n"
      "  precision/       float16, bfloat16, int8 and int16 against float\n"
      "  checkpoint/      training with checkpoints against without; checkpoint/long-lstm\n"
      "                   takes minutes and 7 GB\n"
      "  scale/           ten times the usual T, N, H and L against the usual\n"
      "  sweep/           each H, N and T against the size before it");
  app.allow_extras();
  CLI11_PARSE(app, argc, argv);

  std::vector<std::string> extras = app.remaining();
  extras.insert(extras.begin(),
                "--benchmark_filter=^(rnnkit|eigen)/");  // A later one overrides it.
  std::vector<char*> arguments = {argv[0]};
  for (std::string& extra : extras) arguments.push_back(extra.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 1;

  const std::vector<Shape> shapes = read_shapes(path);
  ContestCache cache;
  for (const Shape& shape : shapes) {
    for (const int threads : thread_counts) register_contest(shape, threads, cache);
  }
  register_ratios(shapes, thread_counts);
  register_precisions(shapes, thread_counts);
  register_checkpoints(shapes, thread_counts);
  register_streams();
  register_scans();
  register_custom_cells(thread_counts);
  register_sweeps(thread_counts);
  register_scales();
  benchmark::AddCustomContext("instruction_set", rnnkit::name(rnnkit::best_isa()));
  const bool ran_any = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return ran_any ? 0 : 1;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "rnnkit_bench: " << error.what() << '\n';
    return 1;
  }
}
