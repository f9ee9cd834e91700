// The detector's weights, from a safetensors file.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <rnnkit/config.hpp>

namespace vad {

/// Throws std::runtime_error, naming the file and the cause, for anything that it cannot read and
/// for a value that is not finite.
class Weights {
 public:
  using Shape = std::vector<rnnkit::Index>;

  explicit Weights(std::string path) : path_(std::move(path)) {}

  /// Row-major. The tensor must have this shape.
  std::vector<float> read(const std::string& name, const Shape& shape) const;

  /// rnnkit's flat array. The module must be one plain LSTM layer of the config's sizes.
  std::vector<float> read_lstm(const std::string& prefix, const rnnkit::Config& config) const;

 private:
  void require(bool condition, const std::string& cause) const;
  void require_finite(const std::string& name, const std::vector<float>& values) const;

  std::string path_;
};

}  // namespace vad
