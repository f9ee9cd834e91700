#include "reference/activations.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace rnnkit::test::reference {
namespace {

double given_or(double given, double fallback) { return std::isnan(given) ? fallback : given; }

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Point scaled_tanh(double x, double a, double b) {
  const double squashed = std::tanh(b * x);
  return {a * squashed, a * b * (1 - squashed * squashed)};
}

/// x above the threshold, and `below` elsewhere.
Point rectified(double x, double threshold, const Point& below) {
  const double distance = std::abs(x - threshold);
  return x > threshold ? Point{x, 1, distance} : Point{below.value, below.derivative, distance};
}

}  // namespace

Point activate(const Activation& activation, double x) {
  const auto& [kind, alpha, beta] = activation;
  switch (kind) {
    case ActivationKind::kSigmoid: {
      const double value = sigmoid(x);
      return {value, value * (1 - value)};
    }
    case ActivationKind::kTanh: return scaled_tanh(x, 1, 1);
    case ActivationKind::kRelu: return rectified(x, 0, {0, 0});
    case ActivationKind::kAffine: return {alpha * x + beta, alpha};
    case ActivationKind::kLeakyRelu: {
      const double a = given_or(alpha, 0.01);
      return rectified(x, 0, {a * x, a});
    }
    case ActivationKind::kThresholdedRelu: return rectified(x, given_or(alpha, 1), {0, 0});
    case ActivationKind::kScaledTanh: return scaled_tanh(x, alpha, beta);
    case ActivationKind::kHardSigmoid: {
      const double a = given_or(alpha, 0.2);
      const Point line = clip(a * x + given_or(beta, 0.5), 0, 1);
      return {line.value, line.kink_distance > 0 ? a * line.derivative : 0, line.kink_distance};
    }
    case ActivationKind::kElu: {
      const double a = given_or(alpha, 1);
      return rectified(x, 0, {a * std::expm1(x), a * std::exp(x)});
    }
    case ActivationKind::kSoftsign: return {x / (1 + std::abs(x)), std::pow(1 + std::abs(x), -2)};
    case ActivationKind::kSoftplus:
      return {std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))), sigmoid(x)};
    default: throw std::invalid_argument("the activation has no kind");
  }
}

// The derivative is 1 on the bounds, as in torch.clamp. A clipped c that is carried on lies there.
Point clip(double x, double low, double high) {
  return {std::clamp(x, low, high), low <= x && x <= high ? 1.0 : 0.0,
          std::min(std::abs(x - low), std::abs(x - high))};
}

}  // namespace rnnkit::test::reference
