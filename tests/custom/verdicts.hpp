// Judging what the harness gives.
#pragma once

#include <gtest/gtest.h>

#include "custom/harness.hpp"

namespace rnnkit::test::dual {

/// Within a tolerance that is relative to the largest expected value, if that is above 1.
testing::AssertionResult is_near(const std::string& name, const Values& actual,
                                 const Values& expected, double tolerance);

/// Compares the outputs, and each gradient along a random direction.
testing::AssertionResult matches_reference(const Problem& problem, const Data& data,
                                           const Tensors& results, double tolerance, Dice& dice);

/// Compares each gradient with a central difference of the library's own forward pass, in double.
testing::AssertionResult matches_differences(const Problem& problem, const Data& data, Dice& dice,
                                             bool with_side_inputs = true);

/// For every tensor of `actual`.
testing::AssertionResult have_same_bits(const Tensors& actual, const Tensors& expected);

/// Checks a run in double against the reference, and then other runs against that: in other ways,
/// on other instruction sets, in float, and with other requests.
void expect_right_in_every_way(const Problem& problem, Dice& dice);

/// A quicker form of that, with every tensor and buffer against a guard page: one run in double
/// against the reference, and two in float or a narrow precision against that and each other.
void expect_right_under_guard_pages(const Problem& problem, Dice& dice);

}  // namespace rnnkit::test::dual
