// What must hold of any valid call.
#pragma once

#include "support/options.hpp"

namespace rnnkit::test {

/// Agreement with the reference and every promise of the same bits, under the requests, strides,
/// guard pages, threads, buffer sizes, checkpoint interval and precision that `seed` draws. A
/// failure prints the seed and the case, and so does a touch of a guard page.
void expect_properties(const Example& example, const Target& target, unsigned seed);

}  // namespace rnnkit::test
