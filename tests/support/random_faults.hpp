// Bad input in random surroundings.
#pragma once

#include "support/example.hpp"

namespace rnnkit::test {

/// Draws a valid call on the example and makes one of its fields invalid. The call must be refused
/// with a Status that names the field, and write nothing. Then the same again, with a narrow
/// precision and checkpoints.
void expect_random_fault_refused(const Example& example, unsigned seed);

}  // namespace rnnkit::test
