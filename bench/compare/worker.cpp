#include "compare/worker.hpp"

#include <exception>
#include <fstream>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "contender.hpp"
#include "peak.hpp"

namespace bench {
namespace {

using Tensor = std::vector<float>;

template <class Owner>
using NamedTensor = std::pair<const char*, Tensor Owner::*>;

constexpr NamedTensor<Problem> kInputs[] = {{"params", &Problem::params},
                                            {"x", &Problem::x},
                                            {"hx", &Problem::hx},
                                            {"cx", &Problem::cx},
                                            {"dy", &Problem::dy}};
constexpr NamedTensor<Results> kResults[] = {{"y", &Results::y},
                                             {"hy", &Results::hy},
                                             {"cy", &Results::cy},
                                             {"dx", &Results::dx},
                                             {"dhx", &Results::dhx},
                                             {"dcx", &Results::dcx},
                                             {"dparams", &Results::dparams}};

std::streamsize byte_count(const Tensor& tensor) {
  return static_cast<std::streamsize>(tensor.size() * sizeof(float));
}

void write_tensor(const std::string& path, const Tensor& tensor) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(tensor.data()), byte_count(tensor));
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

void read_tensor(const std::string& path, Tensor& tensor) {
  if (tensor.empty()) return;
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(tensor.data()), byte_count(tensor))) {
    throw std::runtime_error(path + " is missing or too short");
  }
}

/// Carries out a command on the loaded shape.
double answer(const std::string& command, const std::string& argument, const Contender& contender,
              int threads) {
  const Problem& problem = contender.problem;
  if (command == "time") return seconds_per_run(*contender.workload, std::stod(argument));
  if (command == "peak") return measure_peak_flops(rnnkit::Isa::kBest, threads);
  if (command == "flops") return flop_count(problem.shape);

  const std::string folder = argument + "/";
  if (command == "export") {
    for (const auto& [name, tensor] : kInputs) write_tensor(folder + name, problem.*tensor);
  } else if (command == "save") {
    for (const auto& [name, tensor] : kResults)
      write_tensor(folder + name, contender.results.*tensor);
  } else if (command == "check" || command == "error") {
    Results theirs = make_results(problem);
    for (const auto& [name, tensor] : kResults) read_tensor(folder + name, theirs.*tensor);
    require_agreement(problem.shape, contender.results, theirs,
                      command == "check" ? kWithinRounding : kRoughly);
    return largest_output_error(contender.results, theirs);
  } else {
    throw std::runtime_error("unknown command " + command);
  }
  return 0;
}

}  // namespace

int serve(int argc, char** argv, const std::string& version, const MakeWorkerWorkload& make) {
  try {
    if (argc != 4) throw std::runtime_error("expected the arguments VARIANT SHAPES THREADS");
    const std::vector<Shape> shapes = read_shapes(argv[2]);
    const WorkerSetup setup{std::stoi(argv[3]), argv[1]};
    std::cout << version << std::endl;

    std::optional<Contender> contender;
    std::string command;
    std::string argument;
    while (std::getline(std::cin, command, ' ') && std::getline(std::cin, argument)) {
      double reply = 0;
      if (command == "load") {
        contender.emplace(shapes.at(std::stoul(argument)),
                          [&](const Problem& problem, Results& results) {
                            return make(problem, results, setup);
                          });
        // A contender that adds to its gradients shows on a second run whether it clears them.
        contender->workload->run();
        contender->workload->collect();
      } else {
        reply = answer(command, argument, contender.value(), setup.threads);
      }
      std::cout << reply << std::endl;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cout << "error: " << error.what() << std::endl;
    return 1;
  }
}

}  // namespace bench
