#include "compare/worker.hpp"

#include <exception>
#include <fstream>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <vector>

#include "contender.hpp"
#include "peak.hpp"

namespace bench {
namespace {

using Tensor = std::vector<float>;

constexpr NamedTensor<Problem> kInputs[] = {{"params", &Problem::params},
                                            {"x", &Problem::x},
                                            {"hx", &Problem::hx},
                                            {"cx", &Problem::cx},
                                            {"dy", &Problem::dy}};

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

/// Calls `transfer` with the path in `folder` and the tensor, for each output and gradient.
template <class SomeResults, class Transfer>
void transfer_results(const std::string& folder, SomeResults& results, Transfer transfer) {
  for (const auto& [name, tensor] : kOutputs) transfer(folder + name, results.*tensor);
  for (const auto& [name, tensor] : kGradients) transfer(folder + name, results.*tensor);
}

/// Carries out a command on the loaded shape.
std::vector<double> answer(const std::string& command, const std::string& argument,
                           const Contender& contender, int threads) {
  const Problem& problem = contender.problem;
  if (command == "time") return {contender.workload->time(std::stod(argument))};
  if (command == "peak") return {measure_peak_flops(threads)};
  if (command == "flops") return {flop_count(problem.shape)};

  const std::string folder = argument + "/";
  if (command == "export") {
    for (const auto& [name, tensor] : kInputs) write_tensor(folder + name, problem.*tensor);
  } else if (command == "save") {
    transfer_results(folder, contender.results, write_tensor);
  } else if (command == "check" || command == "check-roughly") {
    Results theirs = make_results(problem);
    transfer_results(folder, theirs, read_tensor);
    require_agreement(problem.shape, contender.results, theirs,
                      command == "check" ? kWithinRounding : kRoughly);
    const RelativeErrors errors = relative_errors(contender.results, theirs);
    if (!problem.shape.training) return {errors.y};
    return {errors.y, errors.worst_gradient};
  } else {
    throw std::runtime_error("unknown command " + command);
  }
  return {0};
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
      std::vector<double> reply = {0};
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
      for (const double number : reply) std::cout << number << ' ';
      std::cout << std::endl;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cout << "error: " << error.what() << std::endl;
    return 1;
  }
}

}  // namespace bench
