// The built-in cells as references, for the options that the unrolled harness covers.
#pragma once

#include <vector>

#include "custom/unrolled.hpp"

namespace rnnkit::test::dual {

/// Each cell, and each option that changes its products or parameters. I is H.
std::vector<Config> builtin_configs(Index units, Index layers);

Reference builtin_reference(const Config& config);

}  // namespace rnnkit::test::dual
