// The C++ benchmarks. Each is an alternation of two contenders.
#include <benchmark/benchmark.h>
#include <CLI/CLI.hpp>

#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include <rnnkit/api.hpp>

#include "alternate.hpp"
#include "baseline/eigen_workload.hpp"
#include "custom_cells.hpp"
#include "ratios.hpp"
#include "scans.hpp"
#include "shapes.hpp"
#include "streams.hpp"
#include "sweeps.hpp"

namespace bench {
namespace {

void register_against_eigen(const Shape& shape, int threads) {
  const auto eigen = [threads](const Problem& problem, Results& results) {
    return make_eigen_workload(problem, results, threads);
  };
  Alternation alternation{"eigen/" + shape.name + "/threads:" + std::to_string(threads),
                          {shape, Usage{threads}},
                          {shape, eigen}};
  alternation.tolerance = kWithinRounding;
  alternation.rounds = 5;
  alternation.peak_threads = threads;
  register_alternation(alternation);
}

int run(int argc, char** argv) {
  constexpr int kMaxThreads = 1024;
  std::string path = RNNKIT_DEFAULT_SHAPES;
  std::vector<int> thread_counts = {1, 2};
  CLI::App app("Times two contenders in turns. `ratio` is the first's time over the second's.",
               "./run bench");
  app.add_option("--shapes", path, "A table of shapes")->capture_default_str();
  app.add_option("--threads", thread_counts, "Thread counts")
      ->delimiter(',')
      ->check(CLI::Range(1, kMaxThreads))
      ->capture_default_str();
  app.footer(
      "Other flags go to Google Benchmark. --benchmark_filter chooses among:\n"
      "  eigen/           each shape of the table, against an Eigen baseline (the default)\n"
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
  extras.insert(extras.begin(), "--benchmark_filter=^eigen/");  // A later one overrides it.
  std::vector<char*> arguments = {argv[0]};
  for (std::string& extra : extras) arguments.push_back(extra.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 1;

  const std::vector<Shape> shapes = read_shapes(path);
  for (const Shape& shape : shapes) {
    for (const int threads : thread_counts) register_against_eigen(shape, threads);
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
