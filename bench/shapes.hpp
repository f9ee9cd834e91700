// The problem sizes that benchmarks run, and the arithmetic that each one takes.
#pragma once

#include <string>
#include <vector>

#include <rnnkit/api.hpp>

namespace bench {

using rnnkit::Index;

struct Shape {
  std::string name;
  bool training = false;  ///< Forward and backward, rather than inference.
  rnnkit::Config config;
  rnnkit::Batch batch;

  Index directions() const { return config.direction == rnnkit::Direction::kBidirectional ? 2 : 1; }
  /// A batch with max_rows is packed, and has just so many.
  Index rows() const {
    return batch.max_rows > 0 ? batch.max_rows : batch.seq_length * batch.batch_size;
  }
};

/// One LSTM layer in one direction.
Shape lstm_shape(bool training, Index steps, Index sequences, Index input_size, Index hidden_size);

/// Reads a table with the columns of shapes.csv, in any order and case; others are ignored. Throws,
/// naming the line, if it is malformed. compare/shape_table.py must find the same rows.
std::vector<Shape> read_shapes(const std::string& path);

/// Operations in the matrix products of one run; gate maths is not counted.
double flop_count(const Shape& shape);

}  // namespace bench
