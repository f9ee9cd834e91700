// Silero VAD: a spectrum, four convolutions, one LSTM step on rnnkit, and a sigmoid.
#pragma once

#include <cstddef>
#include <vector>

#include "audio.hpp"
#include "convolution.hpp"
#include "safetensors.hpp"

namespace vad {

class Detector {
 public:
  explicit Detector(const Safetensors& weights);

  /// The probability that the stream's next chunk is speech. Allocates nothing.
  float step(const Chunk& chunk);

 private:
  Convolution fourier_;
  std::vector<Convolution> encoder_;
  Convolution decoder_;
  std::vector<std::byte> prepacked_;
  std::vector<std::byte> workspace_;
  Eigen::RowVectorXf samples_;  ///< The end of the last chunk, this one, and its end mirrored.
  Eigen::VectorXf features_, h_, c_;
};

}  // namespace vad
