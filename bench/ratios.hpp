// What one way of calling rnnkit costs against another.
#pragma once

#include <vector>

#include "shapes.hpp"

namespace bench {

/// Each reports the first time over the second as `ratio`:
///
///   ratio/two-threads     2 threads; 1 thread
///   ratio/wavefront       likewise, for a narrow stack
///   ratio/long-and-short  one long sequence among short ones; a call for each kind
///   ratio/ragged          lengths uniform in [1, T]; the full batch
///   ratio/oversubscribed  4 threads; 2 threads
///   ratio/null-weights    kNull for the weights; every gradient
///   ratio/null-x          kNull for x; every gradient
///
/// Where the first does less arithmetic, `work` is the share that is left of the products.
void register_ratios(const std::vector<Shape>& shapes, const std::vector<int>& thread_counts);

/// precision/NAME: inference in each narrow precision against kFull.
void register_precisions(const std::vector<Shape>& shapes, const std::vector<int>& thread_counts);

/// checkpoint/: training with a checkpoint interval against none, which must give identical
/// results. `bytes` and `bytes_without` are the reserve plus the workspace of each side.
void register_checkpoints(const std::vector<Shape>& shapes, const std::vector<int>& thread_counts);

}  // namespace bench
