// rnnkit as a contender.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "workload.hpp"

namespace bench {

/// How rnnkit is called. By default inference runs from prepacked weights, and training from
/// unpacked weights, packing included, with every gradient.
struct Usage {
  int threads = 1;  ///< OpenMP's; there may be more of them than cores.
  bool prepacked = true;
  rnnkit::Precision precision = rnnkit::Precision::kFull;
  bool in_double = false;
  rnnkit::GradReq dx = rnnkit::GradReq::kWrite;
  rnnkit::GradReq dparams = rnnkit::GradReq::kWrite;
  std::vector<std::int32_t> lengths = {};  ///< Empty for a full batch.
};

std::unique_ptr<Workload> make_rnnkit_workload(const Problem& problem, Results& results,
                                               const Usage& usage);

/// The workspace that a shape needs in float, and in training the reserve too.
double buffer_bytes(const Shape& shape);

}  // namespace bench
