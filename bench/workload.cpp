#include "workload.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <sstream>
#include <stdexcept>

#include <rnnkit/api.hpp>

namespace bench {
namespace {

/// Among millions of pre-activations, a few are so near zero that rounding decides on which side of
/// ReLU's kink they fall. Each one moves the gradients by about a thousandth.
constexpr double kReluGradientFactor = 100;

std::vector<float> uniform(Index count, std::mt19937& random) {
  std::uniform_real_distribution<float> distribution(-1, 1);
  std::vector<float> values(static_cast<std::size_t>(count));
  std::generate(values.begin(), values.end(), [&] { return distribution(random); });
  return values;
}

std::vector<float> unwritten(std::size_t count) {
  return std::vector<float>(count, std::numeric_limits<float>::quiet_NaN());
}

Index output_count(const Shape& shape) {
  return shape.rows() * shape.directions() * shape.config.hidden_size;
}

double relative_difference(const std::vector<float>& first, const std::vector<float>& second) {
  double difference = 0;
  double norm = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < first.size(); ++i) {
    difference += std::pow(first[i] - second.at(i), 2);
    norm += std::pow(first[i], 2);
  }
  return std::sqrt(difference / norm);
}

}  // namespace

Problem make_problem(const Shape& shape) {
  const rnnkit::Config& config = shape.config;
  const Index state_count =
      config.num_layers * shape.directions() * shape.batch.batch_size * config.hidden_size;

  std::mt19937 random;
  Problem problem;
  problem.shape = shape;
  problem.params.resize(rnnkit::param_count(config));
  const rnnkit::Status status = rnnkit::init_params<float>(config, problem.params, /*seed=*/1);
  if (!status.ok()) throw std::runtime_error(shape.name + ": " + status.message());
  problem.x = uniform(shape.rows() * config.input_size, random);
  problem.hx = uniform(state_count, random);
  if (rnnkit::state_widths(config).size() > 1) problem.cx = uniform(state_count, random);
  if (shape.training) problem.dy = uniform(output_count(shape), random);
  return problem;
}

Results make_results(const Problem& problem) {
  Results results;
  results.y = unwritten(static_cast<std::size_t>(output_count(problem.shape)));
  results.hy = unwritten(problem.hx.size());
  results.cy = unwritten(problem.cx.size());
  if (problem.shape.training) {
    results.dx = unwritten(problem.x.size());
    results.dhx = unwritten(problem.hx.size());
    results.dcx = unwritten(problem.cx.size());
    results.dparams = unwritten(problem.params.size());
  }
  return results;
}

void require_agreement(const Shape& shape, const Results& first, const Results& second,
                       double tolerance) {
  const auto compare = [&](const char* name, std::vector<float> Results::*tensor, double limit) {
    const double difference = relative_difference(first.*tensor, second.*tensor);
    if (difference <= limit) return;
    std::ostringstream message;
    message << shape.name << ": the contenders' " << name << " differ by " << difference
            << " of its norm, above " << limit;
    throw std::runtime_error(message.str());
  };
  const double gradient_tolerance = shape.config.cell == rnnkit::Cell::kRnnRelu
                                        ? std::min(kReluGradientFactor * tolerance, kRoughly)
                                        : tolerance;
  for (const auto& [name, tensor] : kOutputs) compare(name, tensor, tolerance);
  for (const auto& [name, tensor] : kGradients) compare(name, tensor, gradient_tolerance);
}

RelativeErrors relative_errors(const Results& exact, const Results& results) {
  RelativeErrors errors{relative_difference(exact.y, results.y), 0};
  for (const auto& [name, tensor] : kGradients) {
    errors.worst_gradient =
        std::max(errors.worst_gradient, relative_difference(exact.*tensor, results.*tensor));
  }
  return errors;
}

double largest_output_error(const Results& first, const Results& second) {
  float largest = 0;
  for (std::size_t i = 0; i < first.y.size(); ++i) {
    largest = std::max(largest, std::abs(first.y[i] - second.y.at(i)));
  }
  return largest;
}

}  // namespace bench
