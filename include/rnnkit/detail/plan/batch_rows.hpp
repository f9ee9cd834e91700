// Counting and numbering the rows of a valid batch, as the caller has them.
#pragma once

#include <algorithm>
#include <numeric>

#include "rnnkit/detail/util/range.hpp"
#include "rnnkit/types/batch.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Index length_of(const Batch& batch, Index sequence) {
  return batch.lengths ? batch.lengths[sequence] : batch.seq_length;
}

inline Index live_rows(const Batch& batch) {
  if (!batch.lengths) return batch.seq_length * batch.batch_size;
  return std::accumulate(batch.lengths, batch.lengths + batch.batch_size, Index{0});
}

/// The most live rows that a batch of this shape can have.
inline Index most_rows(const Batch& batch) {
  const Index padded = batch.seq_length * batch.batch_size;
  return batch.max_rows > 0 ? std::min(batch.max_rows, padded) : padded;
}

/// The rows of x and y, with any padding.
inline Index stored_rows(const Batch& batch) {
  return batch.layout == Layout::kPacked ? live_rows(batch) : batch.seq_length * batch.batch_size;
}

/// Packed rows of different lengths have no stride from step to step.
inline bool is_ragged(const Batch& batch) {
  return batch.layout == Layout::kPacked && batch.lengths;
}

/// The number of a row of x, unless they are ragged.
inline Index padded_row(const Batch& batch, Index time, Index sequence) {
  return batch.layout == Layout::kBatchMajor ? sequence * batch.seq_length + time
                                             : time * batch.batch_size + sequence;
}

inline bool is_masked(const Batch& batch, Index time, Index sequence) {
  return batch.mask && batch.mask[padded_row(batch, time, sequence)] == 0;
}

/// How many of some times of a sequence are not masked.
inline Index unmasked_steps(const Batch& batch, Index sequence, Range times) {
  Index steps = times.size();
  for (Index time = times.begin; batch.mask && time < times.end; ++time)
    steps -= is_masked(batch, time, sequence) ? 1 : 0;
  return steps;
}

inline Index real_steps(const Batch& batch, Index sequence) {
  return unmasked_steps(batch, sequence, {0, length_of(batch, sequence)});
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
