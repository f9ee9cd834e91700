// Random data for a case, with the results that the reference cells give for it.
#pragma once

#include <vector>

#include "support/case.hpp"

namespace rnnkit::test {

enum class Scalar { kFloat, kDouble };

/// The contract's bounds: absolute for outputs, and relative to the largest element for gradients.
struct Tolerance {
  double output;
  double gradient;
};

constexpr Tolerance tolerance(Scalar scalar) {
  return scalar == Scalar::kFloat ? Tolerance{4e-6, 5e-6} : Tolerance{1e-12, 1e-12};
}

struct Example {
  Case problem;
  Data data;
  Results expected;
  /// What a gradient's destination holds before a kAddTo or kNull request. It is as large as the
  /// gradient, so that neither hides the other.
  Results prior;
};

/// Draws PyTorch's default initialisation and non-zero inputs, states and gradients, leaving out
/// the `absent` ones. Every value is exact in `scalar`; those drawn for double are not in float.
Example make_example(const Case& problem, Scalar scalar, const std::vector<Input>& absent = {});

double largest_magnitude(const Values& values);

/// A range of indices along one axis.
struct Range {
  Index first;
  Index count;
};

/// Views `values` as [outer, extent, inner] and keeps `range` of the middle axis.
Values slice(const Values& values, Index outer, Index extent, Range range);

}  // namespace rnnkit::test
