// Sigmoid and tanh against long double, through the public calls.
#pragma once

#include "support/options.hpp"

namespace rnnkit::test {

/// Tries each function, in the plain and the general cells, at `count` arguments from the whole
/// range of the scalar. Expects the contract's bound and range, and prints the largest errors.
void expect_accurate_activations(const Target& target, Index count);

}  // namespace rnnkit::test
