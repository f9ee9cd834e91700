#include "support/example.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>

#include "reference/network.hpp"

namespace rnnkit::test {
namespace {

class Generator {
 public:
  Generator(unsigned seed, Scalar scalar) : engine_(seed), scalar_(scalar) {}

  /// Uniform in [-bound, bound]. The standard's distributions differ between libraries, and a
  /// seed must mean the same data everywhere.
  double draw(double bound) {
    constexpr double kHalfRange = 0x1p63;
    const double value = bound * (static_cast<double>(engine_()) / kHalfRange - 1);
    return scalar_ == Scalar::kFloat ? static_cast<double>(static_cast<float>(value)) : value;
  }

  Values draw(std::size_t count, double bound) {
    Values values(count);
    for (double& value : values) value = draw(bound);
    return values;
  }

 private:
  std::mt19937_64 engine_;
  Scalar scalar_;
};

double bound_of(const Config& config, Input input) {
  const auto hidden_size = static_cast<double>(config.hidden_size);
  const auto input_size = static_cast<double>(config.input_size);
  switch (input) {
    case kParams: return 1 / std::sqrt(hidden_size);
    // The weights scale with H alone, so an input far wider than H would saturate every gate.
    case kX: return std::min(1.0, std::sqrt(hidden_size / input_size));
    default: return 1;
  }
}

/// ReLU's slope jumps at zero, so a pre-activation that is within the tolerance of zero has two
/// right gradients. Redraws x for the sequences that have one, until none does.
void avoid_relu_kink(const Case& problem, Scalar scalar, Generator& generator, Data& data) {
  constexpr int kMaxRounds = 100;
  const auto features = static_cast<std::size_t>(problem.config.input_size);
  const double bound = bound_of(problem.config, kX);
  for (int round = 0; round < kMaxRounds; ++round) {
    const Values least = reference::least_preactivations(problem, data);
    bool clear = true;
    for (std::size_t index = 0; index < data[kX].size(); ++index) {
      if (least[index / features % least.size()] > tolerance(scalar).output) continue;
      data[kX][index] = generator.draw(bound);
      clear = false;
    }
    if (clear) return;
  }
  throw std::runtime_error("the sequences are too large to keep clear of ReLU's kink");
}

}  // namespace

Example make_example(const Case& problem, Scalar scalar, const std::vector<Input>& absent) {
  Generator generator(problem.seed, scalar);
  Example example{problem, {}, {}, {}};
  for (const Input input : kInputs) {
    example.data[input] = generator.draw(problem.size(input), bound_of(problem.config, input));
  }
  for (const Input input : absent) example.data[input].clear();
  if (problem.config.cell == Cell::kRnnRelu) {
    avoid_relu_kink(problem, scalar, generator, example.data);
  }
  example.expected = reference::evaluate(problem, example.data);
  for (const Output gradient : kGradients) {
    const double largest = largest_magnitude(example.expected[gradient]);
    example.prior[gradient] = generator.draw(problem.size(gradient), largest > 0 ? largest : 1);
  }
  return example;
}

double largest_magnitude(const Values& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

Values slice(const Values& values, Index outer, Index extent, Range range) {
  const Index inner = static_cast<Index>(values.size()) / (outer * extent);
  Values kept;
  for (Index index = 0; index < outer; ++index) {
    const auto begin = values.begin() + (index * extent + range.first) * inner;
    kept.insert(kept.end(), begin, begin + range.count * inner);
  }
  return kept;
}

}  // namespace rnnkit::test
