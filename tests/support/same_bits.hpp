// Other ways to run an example, which must give the same bits.
#pragma once

#include <vector>

#include "support/options.hpp"

namespace rnnkit::test {

/// Keeps `range` of the sequences in a tensor that has the shape of `like`.
Values sequences_of(const Case& problem, Input like, const Values& values, Range range);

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
