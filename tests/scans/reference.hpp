// The scans as plain loops over single numbers, written from the papers' equations. Their gradients
// come from a tape. Nothing here is shared with the kernels.
#pragma once

#include "scans/problem.hpp"

namespace rnnkit::test::scans {

/// In float or double throughout. An absent optional input but z has a gradient too.
template <class T>
Results reference(const Problem& problem);

}  // namespace rnnkit::test::scans
