// Silero VAD: a spectrum, four convolutions, one LSTM step on rnnkit, and a sigmoid.
#pragma once

#include <vector>

#include <rnnkit/stream.hpp>

#include "audio.hpp"
#include "convolution.hpp"
#include "weights.hpp"

namespace vad {

constexpr rnnkit::Precision kPrecisions[] = {rnnkit::Precision::kFull, rnnkit::Precision::kFloat16,
                                             rnnkit::Precision::kBFloat16,
                                             rnnkit::Precision::kInt8};

class Detector {
 public:
  /// `precision` is that of the LSTM's weights. The convolutions stay in float.
  explicit Detector(const Weights& weights, rnnkit::Precision precision = rnnkit::Precision::kFull);

  /// The probability that the stream's next chunk is speech. Allocates nothing.
  float step(const Chunk& chunk);

 private:
  Convolution fourier_;
  std::vector<Convolution> encoder_;
  Convolution decoder_;
  rnnkit::Stream<float, rnnkit::KernelSet<rnnkit::Cell::kLstm>> lstm_;
  Eigen::RowVectorXf samples_;  ///< The end of the last chunk, this one, and its end mirrored.
  Eigen::VectorXf features_, h_;
};

}  // namespace vad
