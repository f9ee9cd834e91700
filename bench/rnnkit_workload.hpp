// rnnkit as a contender.
#pragma once

#include <memory>

#include "workload.hpp"

namespace bench {

/// Inference runs from prepacked weights. Training runs from plain weights, packing included.
std::unique_ptr<Workload> make_rnnkit_workload(const Problem& problem, Results& results,
                                               rnnkit::Runtime runtime);

}  // namespace bench
