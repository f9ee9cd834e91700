// The manual's bounds on the error of float and of each narrow precision, for any cell.
#pragma once

#include <gtest/gtest.h>

#include "support/example.hpp"

namespace rnnkit::test::dual {

/// The sum of the outputs, each times its gradient.
double loss_of(const Results& outputs, const Data& data);

/// Holds each output and gradient of a run in float to its precision's bound, against those that
/// are expected. For a half, the parameters must be exact in it.
///
/// A result outside its bound is set aside only if rounding of that size moves the reference as
/// far, as at a kink or in an ill-conditioned cell. At its end a program prints how many runs were
/// set aside, and fails if that was more than a few.
testing::AssertionResult is_within_bounds(const Example& example, Precision precision,
                                          const Results& results);

}  // namespace rnnkit::test::dual
