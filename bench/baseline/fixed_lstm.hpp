// The baseline for small models: an Eigen LSTM cell whose size is known at compile time.
#pragma once

#include <array>
#include <memory>

#include "workload.hpp"

namespace bench {

inline constexpr std::array<int, 8> kFixedLstmSizes = {4, 8, 12, 16, 20, 24, 32, 40};

/// For inference on one layer, direction and sequence, with I = 1. Throws unless H is listed above.
[[gnu::visibility("default")]] std::unique_ptr<Workload> make_fixed_lstm_workload(
    const Problem& problem, Results& results);

}  // namespace bench
