// One seeded case of what random_cases.hpp does not draw.
#pragma once

namespace rnnkit::test::dual {

/// A custom cell or a built-in one with skip_input, with summed directions, masks, side inputs,
/// max_rows, few rows and any precision, through the calls and a Stream.
void expect_random_features_work(unsigned seed);

}  // namespace rnnkit::test::dual
