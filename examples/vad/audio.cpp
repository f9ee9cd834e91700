#include "audio.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace vad {

AudioReader::AudioReader(const std::string& path) : path_(path), file_(path) {
  if (file_.error() != 0) throw std::runtime_error(path + ": " + file_.strError());
  if (file_.samplerate() != kSampleRate) {
    const std::string rate = std::to_string(kSampleRate);
    throw std::runtime_error(path + ": the sample rate is " + std::to_string(file_.samplerate()) +
                             " Hz, but these weights were trained on " + rate +
                             " Hz. Convert it: ffmpeg -i INPUT -ar " + rate + " OUTPUT.wav");
  }
  interleaved_.resize(static_cast<std::size_t>(file_.channels()) * kChunkSamples);
}

std::size_t AudioReader::read(Chunk& chunk) {
  const auto count = static_cast<std::size_t>(file_.readf(interleaved_.data(), kChunkSamples));
  if (file_.error() != 0) throw std::runtime_error(path_ + ": " + file_.strError());
  const int channels = file_.channels();
  const float* frame = interleaved_.data();
  chunk.fill(0);
  for (std::size_t i = 0; i < count; ++i, frame += channels) {
    chunk[i] = std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels);
    // One such sample would stay in the LSTM's state, and hide all later speech.
    if (!std::isfinite(chunk[i])) throw std::runtime_error(path_ + ": a sample is not finite");
  }
  return count;
}

}  // namespace vad
