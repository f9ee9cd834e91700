// Random data for a case, with the results that the reference cells give for it and the error that
// is allowed in them.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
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
  Masks masks;
  Results expected;
  /// What inference gives, if dropout makes that differ from `expected`.
  std::optional<Results> inferred;
  /// What a gradient's destination holds before a kAddTo or kNull request. It is as large as the
  /// gradient, so that neither hides the other.
  Results prior;

  const Results& expected_of_inference() const { return inferred ? *inferred : expected; }
};

/// Draws PyTorch's default initialisation and non-zero inputs, states and gradients, leaving out
/// the `absent` ones. Every value is exact in `scalar`; those drawn for double are not in float.
Example make_example(const Case& problem, Scalar scalar, const std::vector<Input>& absent = {});

/// The same, unless the tolerance would not be fair: the data cannot be kept clear of kinks, or
/// rounding it alone moves the reference's results by a good part of the tolerance. Cells with
/// unbounded activations, and very small ones, can be like that. The kernels have no say in it.
std::optional<Example> try_example(const Case& problem, Scalar scalar,
                                   const std::vector<Input>& absent = {});

/// The first example that try_example() gives, counting up from the case's seed.
Example well_conditioned_example(Case problem, Scalar scalar);

/// Data like make_example()'s but nothing expected, for comparing one run with another. It is
/// cheap at any size, and makes no call to the library.
Example example_without_reference(const Case& problem, Scalar scalar);

/// For results that do not come from the reference cells on a tape.
Example with_expected(Example example, Results expected);

/// The bound on the error of any element of `output`.
double allowed_error(const Results& expected, Output output, Scalar scalar);

/// The bound on the error of any output in kInt8. It is infinite if an activation jumps.
double allowed_int8_error(const Example& example);

/// Replaces each value of one parameter tensor with change(value).
template <class Change>
void change_tensor(Example& example, const Tensor& tensor, const Change& change) {
  const auto first = example.data[kParams].data() + tensor.block.offset;
  std::transform(first, first + tensor.size(), first, change);
}

/// The same function: feature k of x is multiplied by factor(k), and its weights are divided by it.
/// What is expected stays as it was.
Example with_scaled_features(Example example, const std::function<double(Index)>& factor);

/// Fills the forget gate's block of each tensor, which an LSTM with coupled gates does not use.
Example with_unused_gate(Example example, double value);

/// To nearest even, by Eigen.
float rounded_to(Precision half, float value);

/// Rounds the matrices, and leaves the biases and peepholes.
Example with_rounded_weights(Example example, Precision half);

}  // namespace rnnkit::test
