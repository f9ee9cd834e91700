// The sequences of one call.
#pragma once

#include "rnnkit/config.hpp"

namespace rnnkit {

/// T or N may be 0: the state, and its gradient, then pass through.
struct Batch {
  Index seq_length = -1;  ///< T
  Index batch_size = -1;  ///< N
};

/// Larger values are refused with kOverflow.
inline constexpr Index kMaxSeqLength = (Index{1} << 31) - 1;
inline constexpr Index kMaxBatchSize = (Index{1} << 31) - 1;

}  // namespace rnnkit
