#include "support/precisions.hpp"

#include <algorithm>
#include <limits>

#include <Eigen/Core>

namespace rnnkit::test {

float half_value(Precision half, std::uint16_t bits) {
  using Eigen::numext::bit_cast;
  return half == Precision::kFloat16 ? static_cast<float>(bit_cast<Eigen::half>(bits))
                                     : static_cast<float>(bit_cast<Eigen::bfloat16>(bits));
}

float rounded_to(Precision half, float value) {
  return half == Precision::kFloat16 ? static_cast<float>(Eigen::half(value))
                                     : static_cast<float>(Eigen::bfloat16(value));
}

Example with_rounded_weights(Example example, Precision half) {
  for (const Tensor& tensor : example.problem.tensors()) {
    if (!tensor.is_matrix()) continue;
    const auto first = example.data[kParams].begin() + tensor.block.offset;
    std::transform(first, first + tensor.size(), first,
                   [half](double weight) { return rounded_to(half, static_cast<float>(weight)); });
  }
  return example;
}

// A rounding error is uniform within half a step, which is 1/254 of its row's largest for a weight
// and at most 1/126 for what it multiplies. With weights uniform within 1/sqrt(H), factors uniform
// within 1 and 3H terms, a gate's sum then has a standard error of
// sqrt(3 * (1/254^2 + 1/126^2) / 9) = 0.005. Five of those are allowed, for slopes of about 1.
double allowed_int8_error(const Example& example) {
  constexpr double kPerUnitOfOutput = 0.025;
  for (const auto& of_direction : example.problem.config.activations) {
    for (const Activation& activation : of_direction) {
      if (activation.kind == ActivationKind::kThresholdedRelu)
        return std::numeric_limits<double>::infinity();
    }
  }
  double largest = 1;
  for (const Output output : kForwardOutputs) {
    largest = std::max(largest, largest_magnitude(example.expected_of_inference()[output]));
  }
  return kPerUnitOfOutput * largest;
}

Example bare_product(const Values& weights, const Values& x, Index depth) {
  const auto rows = [depth](const Values& all) { return static_cast<Index>(all.size()) / depth; };
  Example example;
  example.problem = make_case(Cell::kRnnTanh, {1, rows(x), depth, rows(weights)});
  example.problem.config.activations[0][0] = {ActivationKind::kAffine, 1, 0};
  example.data[kParams] = weights;
  example.data[kParams].resize(example.problem.size(kParams));
  example.data[kX] = x;
  return example;
}

}  // namespace rnnkit::test
