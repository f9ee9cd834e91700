#include "support/example.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include <Eigen/Core>

#include "reference/network.hpp"
#include "support/dice.hpp"

namespace rnnkit::test {
namespace {

class Generator {
 public:
  Generator(unsigned seed, Scalar scalar) : dice_(seed), scalar_(scalar) {}

  /// Uniform in [-bound, bound], and exact in the scalar.
  double draw(double bound) {
    const double value = dice_.within(bound);
    return scalar_ == Scalar::kFloat ? static_cast<double>(static_cast<float>(value)) : value;
  }

  Values draw(std::size_t count, double bound) {
    Values values(count);
    for (double& value : values) value = draw(bound);
    return values;
  }

 private:
  Dice dice_;
  Scalar scalar_;
};

double bound_of(const Config& config, Input input) {
  const auto hidden_size = static_cast<double>(config.hidden_size);
  const auto input_size = static_cast<double>(config.input_size);
  switch (input) {
    case kParams: return 1 / std::sqrt(hidden_size);
    // The weights scale with H alone, so an input far wider than H would saturate every gate of a
    // built-in cell.
    case kX:
      return config.cell == Cell::kCustom ? 1 : std::min(1.0, std::sqrt(hidden_size / input_size));
    default: return 1;
  }
}

/// Whether the cell is made of nothing but sigmoid and tanh.
bool is_smooth(const Config& config) {
  for (const auto& of_direction : config.activations) {
    for (const Activation& activation : of_direction) {
      if (activation.kind > ActivationKind::kTanh) return false;
    }
  }
  return config.cell != Cell::kRnnRelu && std::isinf(config.gate_clip) &&
         std::isinf(config.cell_clip_min) && std::isinf(config.cell_clip_max);
}

/// A derivative jumps at a kink, so an argument that is within the tolerance of one has two right
/// gradients. Redraws x for the sequences that have such an argument, until none does.
bool avoid_kinks(Example& example, Scalar scalar, Generator& generator, int rounds) {
  const Case& problem = example.problem;
  const auto features = static_cast<std::size_t>(problem.config.input_size);
  const double bound = bound_of(problem.config, kX);
  Values& x = example.data[kX];
  for (int round = 0; round < rounds; ++round) {
    Values least = reference::forward(problem, example.data, example.masks).kink_distances;
    if (!example.masks.empty()) {
      // Inference takes another path, on which a jump in a value would show.
      const Values undropped = reference::forward(problem, example.data).kink_distances;
      for (std::size_t n = 0; n < least.size(); ++n) least[n] = std::min(least[n], undropped[n]);
    }
    bool clear = true;
    for (std::size_t index = 0; index < x.size(); ++index) {
      if (least[index / features % least.size()] > tolerance(scalar).output) continue;
      x[index] = generator.draw(bound);
      clear = false;
    }
    if (clear) return true;
  }
  return false;
}

Data draw_data(const Case& problem, const std::vector<Input>& absent, Generator& generator) {
  Data data;
  for (const Input input : problem.inputs()) {
    data[input] = generator.draw(problem.size(input), bound_of(problem.config, input));
  }
  for (const Input input : absent) data[input].clear();
  return data;
}

void draw_priors(Example& example, Generator& generator) {
  for (const Output gradient : example.problem.outputs()) {
    if (!is_gradient(gradient)) continue;
    const double largest = largest_magnitude(example.expected[gradient]);
    example.prior[gradient] =
        generator.draw(example.problem.size(gradient), largest > 0 ? largest : 1);
  }
}

Masks masks_of(const Case& problem) {
  Masks masks;
  if (problem.batch.dropout.rate == 0) return masks;
  for (Index layer = 0; layer + 1 < problem.config.num_layers; ++layer) {
    Values& mask = masks.emplace_back(dropout_factors(problem, layer));
    for (double& factor : mask) factor = factor != 0 ? 1 : 0;
  }
  return masks;
}

std::optional<Example> draw_example(const Case& problem, Scalar scalar,
                                    const std::vector<Input>& absent, int rounds) {
  Generator generator(problem.seed, scalar);
  Example example{problem, draw_data(problem, absent, generator), masks_of(problem), {}, {}, {}};
  if (!is_smooth(problem.config) && !avoid_kinks(example, scalar, generator, rounds)) return {};
  example.expected = reference::evaluate(problem, example.data, example.masks);
  if (!example.masks.empty()) example.inferred = reference::forward(problem, example.data).results;
  draw_priors(example, generator);
  return example;
}

/// The kernels round some ten times on the way from a step's inputs to its outputs.
bool barely_moved(const Results& moved, const Results& expected) {
  constexpr double kShareOfTolerance = 0.1;
  for (const Output output : kOutputs) {
    const double bound = kShareOfTolerance * allowed_error(expected, output, Scalar::kFloat);
    const auto close = [bound](double a, double b) { return std::abs(a - b) <= bound; };
    if (!std::equal(moved[output].begin(), moved[output].end(), expected[output].begin(), close)) {
      return false;
    }
  }
  return true;
}

bool is_well_conditioned(const Example& example) {
  constexpr double kFloatRounding = 0x1p-24;
  // A clip hides the data's rounding from what follows it, but large outputs have their own.
  constexpr double kLargestOutput = 4;
  for (const Output output : kForwardOutputs) {
    if (largest_magnitude(example.expected[output]) > kLargestOutput) return false;
    if (example.inferred && largest_magnitude((*example.inferred)[output]) > kLargestOutput)
      return false;
  }
  // With very few units, the roundings of one trial can cancel by chance.
  const int trials = example.problem.config.hidden_size <= 2 ? 8 : 1;
  Dice dice(example.problem.seed);
  for (int trial = 0; trial < trials; ++trial) {
    Data data = example.data;
    for (Values& values : data) {
      for (double& value : values)
        value *= dice.one_in(2) ? 1 + kFloatRounding : 1 - kFloatRounding;
    }
    if (!barely_moved(reference::evaluate(example.problem, data, example.masks), example.expected))
      return false;
    if (example.inferred &&
        !barely_moved(reference::forward(example.problem, data).results, *example.inferred))
      return false;
  }
  return true;
}

}  // namespace

Example make_example(const Case& problem, Scalar scalar, const std::vector<Input>& absent) {
  constexpr int kRounds = 100;
  std::optional<Example> example = draw_example(problem, scalar, absent, kRounds);
  if (!example) throw std::runtime_error("the sequences are too large to keep clear of kinks");
  return std::move(*example);
}

std::optional<Example> try_example(const Case& problem, Scalar scalar,
                                   const std::vector<Input>& absent) {
  constexpr int kRounds = 8;
  std::optional<Example> example = draw_example(problem, scalar, absent, kRounds);
  if (example && !is_well_conditioned(*example)) example.reset();
  return example;
}

Example well_conditioned_example(Case problem, Scalar scalar) {
  constexpr int kSeeds = 200;
  for (int tried = 0; tried < kSeeds; ++tried, ++problem.seed) {
    if (std::optional<Example> example = try_example(problem, scalar)) return std::move(*example);
  }
  throw std::runtime_error("no seed gives well conditioned data");
}

Example example_without_reference(const Case& problem, Scalar scalar) {
  Generator generator(problem.seed, scalar);
  Example example{problem, draw_data(problem, {}, generator), {}, {}, {}, {}};
  draw_priors(example, generator);
  return example;
}

Example with_expected(Example example, Results expected) {
  Generator generator(~example.problem.seed, Scalar::kFloat);
  example.expected = std::move(expected);
  draw_priors(example, generator);
  return example;
}

double allowed_error(const Results& expected, Output output, Scalar scalar) {
  const Tolerance allowed = tolerance(scalar);
  return is_gradient(output) ? allowed.gradient * largest_magnitude(expected[output])
                             : allowed.output;
}

// A rounding error is uniform within half a step, which is 1/254 of its row's largest for a weight
// and at most 1/126 for what it multiplies. With weights uniform within 1/sqrt(H), factors uniform
// within 1 and 3H terms, a gate's sum then has a standard error of
// sqrt(3 * (1/254^2 + 1/126^2) / 9) = 0.005. Five of those are allowed, for derivatives of about 1.
double allowed_int8_error(const Example& example) {
  constexpr double kPerUnitOfOutput = 0.025;
  for (const auto& of_direction : example.problem.config.activations) {
    for (const Activation& activation : of_direction) {
      if (activation.kind == ActivationKind::kThresholdedRelu) return kInfinity;
    }
  }
  double largest = 1;
  for (const Output output : kForwardOutputs) {
    largest = std::max(largest, largest_magnitude(example.expected_of_inference()[output]));
  }
  return kPerUnitOfOutput * largest;
}

Example with_scaled_features(Example example, const std::function<double(Index)>& factor) {
  const Index width = example.problem.config.input_size;
  Index index = 0;
  for (double& value : example.data[kX])
    value = static_cast<float>(value * factor(index++ % width));
  for (const Tensor& tensor : example.problem.tensors()) {
    const bool is_first_layer =
        static_cast<Index>(tensor.layer_direction) < example.problem.directions();
    if (tensor.param != Param::kInputWeight || !is_first_layer) continue;
    for (index = 0; index < tensor.size(); ++index) {
      double& weight = example.data[kParams][static_cast<std::size_t>(tensor.block.offset + index)];
      weight = static_cast<float>(weight / factor(index % width));
    }
  }
  return example;
}

Example with_unused_gate(Example example, double value) {
  for (const Tensor& tensor : example.problem.tensors()) {
    if (tensor.param == Param::kProjection) continue;
    const Index count = example.problem.config.hidden_size * tensor.block.cols;
    std::fill_n(example.data[kParams].begin() + tensor.block.offset + count, count, value);
  }
  return example;
}

float rounded_to(Precision half, float value) {
  return half == Precision::kFloat16 ? static_cast<float>(Eigen::half(value))
                                     : static_cast<float>(Eigen::bfloat16(value));
}

Example with_rounded_weights(Example example, Precision half) {
  for (const Tensor& tensor : example.problem.tensors()) {
    if (!tensor.is_matrix()) continue;
    change_tensor(example, tensor,
                  [half](double weight) { return rounded_to(half, static_cast<float>(weight)); });
  }
  return example;
}

}  // namespace rnnkit::test
