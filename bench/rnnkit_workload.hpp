// rnnkit as a contender.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "workload.hpp"

namespace bench {

/// How rnnkit is called. By default inference runs from prepacked weights, and training from plain
/// weights, packing included, with every gradient.
struct Usage {
  int threads = 1;  ///< OpenMP's; there may be more of them than cores.
  bool prepacked = true;
  rnnkit::Precision precision = rnnkit::Precision::kFull;  ///< Of prepacked weights.
  bool in_double = false;
  bool step_by_step = false;  ///< Inference in one direction, without lengths: T calls of one step.
  rnnkit::GradReq dx = rnnkit::GradReq::kWrite;
  rnnkit::GradReq dparams = rnnkit::GradReq::kWrite;
  std::vector<std::int32_t> lengths = {};  ///< Empty for a full batch.
};

std::unique_ptr<Workload> make_rnnkit_workload(const Problem& problem, Results& results,
                                               const Usage& usage);

/// The reserve and workspace that the workload allocates to train on the shape in float.
std::size_t training_bytes(const Shape& shape);

}  // namespace bench
