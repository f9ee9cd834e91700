// The reference cells unrolled over steps, directions and layers.
#pragma once

#include "support/case.hpp"

namespace rnnkit::test::reference {

/// Every output, and every gradient of <y, dy> + <hy, dhy> + <cy, dcy>. A cell without a cell state
/// leaves cy and dcx empty. Without masks there is no dropout.
Results evaluate(const Case& problem, const Data& data, const Masks& masks = {});

struct Forward {
  Results results;  ///< y, hy and cy.
  /// For each sequence, the least distance of any activation's or clip's argument from a kink.
  Values kink_distances;
};

Forward forward(const Case& problem, const Data& data, const Masks& masks = {});

}  // namespace rnnkit::test::reference
