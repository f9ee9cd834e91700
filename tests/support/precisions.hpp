// What the narrow precisions must give.
#pragma once

#include <cstdint>

#include "support/example.hpp"

namespace rnnkit::test {

/// The value of these bits, in kFloat16 or kBFloat16.
float half_value(Precision half, std::uint16_t bits);

/// To nearest even, by Eigen.
float rounded_to(Precision half, float value);

/// Rounds the matrices, and leaves the biases and peepholes.
Example with_rounded_weights(Example example, Precision half);

/// The bound on the error of any output in kInt8. It is infinite if an activation jumps.
double allowed_int8_error(const Example& example);

/// One step of a cell that only multiplies: y = x * weights^T, for rows of `depth` values.
Example bare_product(const Values& weights, const Values& x, Index depth);

}  // namespace rnnkit::test
