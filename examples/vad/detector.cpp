#include "detector.hpp"

#include <array>
#include <cmath>
#include <stdexcept>
#include <string>

namespace vad {
namespace {

using Eigen::Index;

constexpr Index kMargin = 64;  ///< Samples on each side of a chunk.
constexpr Index kSamples = kChunkSamples + 2 * kMargin;
constexpr Index kBins = 129;
constexpr Index kHiddenSize = 128;

// Outputs, inputs, width, stride, padding, input frames.
constexpr Convolution::Shape kFourier{2 * kBins, 1, 256, 128, 0, kSamples};
constexpr std::array<Convolution::Shape, 4> kEncoder{{{128, kBins, 3, 1, 1, 4},
                                                      {64, 128, 3, 2, 1, 4},
                                                      {64, 64, 3, 2, 1, 2},
                                                      {kHiddenSize, 64, 3, 1, 1, 1}}};
constexpr Convolution::Shape kDecoder{1, kHiddenSize, 1, 1, 0, 1};

Convolution load_convolution(const Weights& file, const std::string& name,
                             const Convolution::Shape& shape, bool has_bias = true) {
  const auto weight = file.read(name + ".weight", {shape.outputs, shape.inputs, shape.width});
  return {shape, weight,
          has_bias ? file.read(name + ".bias", {shape.outputs})
                   : std::vector<float>(static_cast<std::size_t>(shape.outputs))};
}

}  // namespace

Detector::Detector(const Weights& weights, rnnkit::Precision precision)
    : fourier_(load_convolution(weights, "stft_conv", kFourier, /*has_bias=*/false)),
      decoder_(load_convolution(weights, "final_conv", kDecoder)),
      samples_(Eigen::RowVectorXf::Zero(kSamples)),
      features_(kHiddenSize),
      h_(kHiddenSize) {
  rnnkit::Config config{rnnkit::Cell::kLstm, kHiddenSize, kHiddenSize};
  const std::vector<float> flat = weights.read_lstm("lstm_cell", config);
  config.precision = precision;
  const rnnkit::Status status = lstm_.open(config, flat);
  if (!status.ok()) throw std::runtime_error(status.message());
  for (const Convolution::Shape& shape : kEncoder) {
    const std::string name = "conv" + std::to_string(encoder_.size() + 1);
    encoder_.push_back(load_convolution(weights, name, shape));
  }
}

float Detector::step(const Chunk& chunk) {
  const auto fresh = Eigen::RowVectorXf::Map(chunk.data(), kChunkSamples);
  samples_.head(kMargin) = samples_.segment(kChunkSamples, kMargin);
  samples_.segment(kMargin, kChunkSamples) = fresh;
  samples_.tail(kMargin) = fresh.segment(kChunkSamples - kMargin - 1, kMargin).reverse();

  const Eigen::MatrixXf& spectrum = fourier_(samples_);
  const auto power = spectrum.topRows(kBins).cwiseAbs2() + spectrum.bottomRows(kBins).cwiseAbs2();
  const Eigen::MatrixXf* encoded = &encoder_[0](power.cwiseSqrt());
  for (std::size_t layer = 1; layer < encoder_.size(); ++layer) {
    encoded = &encoder_[layer](encoded->cwiseMax(0.0F));
  }
  features_ = encoded->cwiseMax(0.0F);

  lstm_.process(features_.data(), h_.data());
  return 1 / (1 + std::exp(-decoder_(h_.cwiseMax(0.0F)).value()));
}

}  // namespace vad
