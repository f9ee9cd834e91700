// rnnkit in the comparison.
#include <stdexcept>
#include <string>

#include "compare/worker.hpp"
#include "rnnkit_workload.hpp"

namespace bench {
namespace {

#ifdef __clang__
constexpr const char* kCompiler = __VERSION__;
#else
constexpr const char* kCompiler = "GCC " __VERSION__;
#endif

std::unique_ptr<Workload> make(const Problem& problem, Results& results, const WorkerSetup& setup) {
  Usage usage{setup.threads};
  if (setup.variant == "plain") {
    usage.prepacked = false;
    usage.in_double = problem.shape.training;
  } else if (setup.variant == "int8") {
    usage.precision = rnnkit::Precision::kInt8;
  } else if (setup.variant != "float") {
    throw std::runtime_error("unknown variant " + setup.variant);
  }
  return make_rnnkit_workload(problem, results, usage);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const std::string isa = rnnkit::name(rnnkit::best_isa());
  return bench::serve(argc, argv, "(" + isa + ", " + bench::kCompiler + ")", bench::make);
}
