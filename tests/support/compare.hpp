// The two verdicts on results: close to the reference, and the same to the last bit.
#pragma once

#include <gtest/gtest.h>

#include "support/options.hpp"

namespace rnnkit::test {

/// Runs the example. Each destination must then be within the tolerance of what its request asks
/// for; one that is kNull, or that the cell lacks, must be exactly as it was.
testing::AssertionResult matches_reference(const Example& example, const Options& options);

/// The same, for each pass in turn.
testing::AssertionResult matches_reference_in_every_pass(const Example& example,
                                                         const Options& options);

testing::AssertionResult same_bits(const Values& actual, const Values& expected);

/// Compares every tensor of `actual` that was computed.
testing::AssertionResult same_bits(const Results& actual, const Results& expected);

}  // namespace rnnkit::test
