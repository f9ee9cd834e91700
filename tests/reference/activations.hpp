// ONNX's activations and the clip, for one number.
#pragma once

#include <limits>

#include <rnnkit/config.hpp>

namespace rnnkit::test::reference {

/// A function at one argument.
struct Point {
  double value;
  double derivative;
  /// How far the argument is from the nearest place where the value or the derivative jumps.
  double kink_distance = std::numeric_limits<double>::infinity();
};

/// The kind may not be kDefault.
Point activate(const Activation& activation, double x);
Point clip(double x, double low, double high);

}  // namespace rnnkit::test::reference
