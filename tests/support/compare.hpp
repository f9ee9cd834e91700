// The two verdicts on results: close to the reference, and the same to the last bit.
#pragma once

#include <vector>

#include <gtest/gtest.h>

#include "support/options.hpp"

namespace rnnkit::test {

/// Runs the example. Each destination must then be within the tolerance of what its request asks
/// for; one that is kNull, or that the cell lacks, must be exactly as it was.
testing::AssertionResult matches_reference(const Example& example, const Options& options);

/// The same, for each pass in turn.
testing::AssertionResult matches_reference_in_every_pass(const Example& example,
                                                         const Options& options);

/// Within a tolerance that is relative to the largest expected value, if that is above 1.
testing::AssertionResult is_near(const Values& actual, const Values& expected, double tolerance);
/// Compares every tensor that `expected` has.
testing::AssertionResult is_near(const Results& actual, const Results& expected, double tolerance);

/// The norm of the difference, over that of `expected`. NaN if either holds one.
double relative_error(const Values& actual, const Values& expected);

/// Runs an example in kInt8 or kInt16. Its outputs may be as far from the reference as rounding of
/// that size takes the reference itself, so this is fair to any model that does not jump.
testing::AssertionResult is_within_its_rounding(const Example& example, const Options& options);

testing::AssertionResult same_bits(const Values& actual, const Values& expected);

/// Compares every tensor of `actual` that was computed.
testing::AssertionResult same_bits(const Results& actual, const Results& expected);

/// Compares `range` of the sequences in every tensor that has any.
void expect_same_sequences(const Case& problem, const Results& actual, const Results& expected,
                           Range range);

// Each of these runs an example in another way, which must give the same bits.

/// Runs `range` of the sequences alone, and compares them with their part of `together`.
void expect_same_without_the_others(const Example& whole, const Options& options,
                                    const Results& together, Range range);

void expect_same_in_every_forward_pass(const Example& example, const Options& options);

/// Trains with each checkpoint interval, and compares with a run that saves every step. Backward is
/// one call, whatever the options say.
void expect_same_with_checkpoints(Example example, Options options,
                                  const std::vector<Index>& intervals);

/// Compares options.precision, one of kHalves, with kFull on weights that were rounded first.
void expect_same_as_on_rounded_weights(const Example& example, const Options& options);

/// Runs the example in calls of the given lengths, each starting from the last one's state.
Results run_in_pieces(const Example& whole, const Options& options,
                      const std::vector<Index>& lengths);

}  // namespace rnnkit::test
