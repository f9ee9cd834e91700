// The reference cells unrolled over steps, directions and layers.
#pragma once

#include "support/case.hpp"

namespace rnnkit::test::reference {

/// Every output, and every gradient of <y, dy> + <hy, dhy> + <cy, dcy>. A cell without a cell state
/// leaves cy and dcx empty.
Results evaluate(const Case& problem, const Data& data);

/// For each sequence, the least magnitude of any of its pre-activations.
Values least_preactivations(const Case& problem, const Data& data);

}  // namespace rnnkit::test::reference
