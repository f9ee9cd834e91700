// The baseline: the obvious way to write an RNN with Eigen, built with -O3 -march=native.
#pragma once

#include <memory>

#include "workload.hpp"

namespace bench {

/// One input product a layer, one recurrent product a step, and vectorised gate maths. Large
/// products and batches of gates run on `threads` OpenMP threads. A run allocates nothing, apart
/// from the packing buffers inside Eigen's large products.
[[gnu::visibility("default")]] std::unique_ptr<Workload> make_eigen_workload(const Problem& problem,
                                                                             Results& results,
                                                                             int threads);

}  // namespace bench
