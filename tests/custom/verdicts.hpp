// The checks of any cell that has its equations on dual numbers.
#pragma once

#include <gtest/gtest.h>

#include "support/call.hpp"
#include "support/compare.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test::dual {

inline constexpr Target kInDouble{Isa::kBest, Scalar::kDouble};

/// Data that float holds exactly, from a seed that the dice draw.
Example random_data(Case problem, Dice& dice);

/// As run(), without the c of a cell that has none.
Results computed(const Example& example, const Options& options);

/// Compares the outputs, and each gradient along a random direction.
testing::AssertionResult matches_equations(const Example& example, const Results& results,
                                           double tolerance, Dice& dice);

/// Compares each gradient with a central difference of the library's own forward pass, in double.
testing::AssertionResult matches_differences(const Example& example, Dice& dice,
                                             bool with_side_inputs);

/// Checks a run in double against the equations, and then other runs against that: in other ways,
/// on other instruction sets, in float, and with other requests.
void expect_right_in_every_way(const Case& problem, Dice& dice);

/// A quicker form of that, with every tensor and buffer against a guard page: one run in double
/// against the equations, and two in float or a narrow precision against that and each other.
void expect_right_under_guard_pages(const Case& problem, Dice& dice);

}  // namespace rnnkit::test::dual
