// Speed across sizes, to show cliffs.
#pragma once

#include <vector>

namespace bench {

/// Registers sweep/AXIS/SERIES/threads:COUNT/size:SIZE for an LSTM, which plot_sweeps.py draws.
/// Each size alternates with the one before it. `allowed` is the ratio of their times at which it
/// has lost exactly its padding.
void register_sweeps(const std::vector<int>& thread_counts);

/// Registers scale/MODEL/PASS/AXIS, which is ten times the usual T, N, H or L against the usual.
/// The counters `work` and `memory` are the ratios of the products and of the buffers.
void register_scales();

}  // namespace bench
