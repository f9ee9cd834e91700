// How the steps are cut into chunks and spans. It follows from the shape alone, and no count of
// rows shrinks as T or N grows.
#pragma once

#include <algorithm>

#include "rnnkit/batch.hpp"
#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/base/range.hpp"
#include "rnnkit/detail/model/model.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Forward, the input product covers this many rows at once: enough to run at full speed, and few
/// enough that its sums are still in cache when their steps come.
inline constexpr Index kForwardChunkRows = 128;

/// Backward, the weight gradients are read and written once for this many rows. Changing it
/// changes their bits.
inline constexpr Index kBackwardChunkRows = 256;

/// In inference, a one-way stack takes this many rows through all its layers before the next.
/// That bounds the workspace, and is long enough to repay bringing in each layer's weights again.
inline constexpr Index kSpanRows = 2048;

/// A division of the steps into pieces of equal length, but for the last.
struct Pieces {
  Index steps;     ///< At least 1.
  Index max_rows;  ///< Room for any piece.
};

inline bool is_training(Pass pass) { return pass != Pass::kInference && pass != Pass::kPrepacked; }

inline bool is_backward(Pass pass) { return is_training(pass) && pass != Pass::kForwardTraining; }

inline Index all_rows(const Batch& batch) { return batch.seq_length * batch.batch_size; }

inline Pieces one_piece(const Batch& batch) {
  return {std::max<Index>(batch.seq_length, 1), all_rows(batch)};
}

inline Pieces pieces_of_about(Index rows, const Batch& batch) {
  const Index max_rows = std::max(batch.batch_size, rows);
  if (all_rows(batch) <= max_rows) return one_piece(batch);
  return {max_rows / batch.batch_size, max_rows};
}

/// From one checkpoint to the next. They are whole backward chunks, which keeps the bits.
inline Pieces training_spans(const Batch& batch) {
  const Index interval = batch.checkpoint_interval;
  if (interval == 0 || interval >= batch.seq_length) return one_piece(batch);
  const Index chunk = pieces_of_about(kBackwardChunkRows, batch).steps;
  return {ceil_div(interval, chunk) * chunk,
          std::min(interval * batch.batch_size + kBackwardChunkRows, all_rows(batch))};
}

/// At least as many as there are. The true count can fall as N grows, and a size may not.
inline Index most_training_spans(const Batch& batch) {
  if (batch.checkpoint_interval == 0 || all_rows(batch) == 0) return 1;
  const Index least_steps =
      std::max(batch.checkpoint_interval, kBackwardChunkRows / batch.batch_size);
  return (batch.seq_length - 1) / least_steps + 1;
}

inline Pieces spans_of(const Model& model, const Batch& batch, Pass pass) {
  if (is_training(pass)) return training_spans(batch);
  return model.layers_in_step() > 1 ? pieces_of_about(kSpanRows, batch) : one_piece(batch);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
