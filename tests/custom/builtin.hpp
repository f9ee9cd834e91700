// The built-in cells on dual numbers, for skip_input, sum_directions and masks.
#pragma once

#include <vector>

#include "custom/unrolled.hpp"

namespace rnnkit::test::dual {

/// Each cell, and each option that changes its products or parameters. I is H.
std::vector<Config> builtin_configs(Index units, Index layers);

Case builtin_case(const Config& config, const Batch& batch);

}  // namespace rnnkit::test::dual
