#include "audio.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <sstream>
#include <stdexcept>

namespace vad {
namespace {

/// 20 dB over full scale, which a mix that merely clips does not reach.
constexpr float kMaxPlausiblePeak = 10;

/// libsndfile reads what there is of a short file, and only logs "data : 1000 (should be 500)".
std::string find_truncation(SndfileHandle& file) {
  std::array<char, 4096> log{};
  file.command(SFC_GET_LOG_INFO, log.data(), static_cast<int>(log.size()));
  std::istringstream lines(log.data());
  for (std::string line; std::getline(lines, line);) {
    long long stated = 0;
    long long actual = 0;
    // A chunk's four letters, or RF64's "Riff size". Other fields have such notes too.
    const char* format = " %*4s%*[ size]: %lld (should be %lld)";
    if (std::sscanf(line.c_str(), format, &stated, &actual) == 2 && stated > actual) {
      return "the file is " + std::to_string(stated - actual) +
             " bytes shorter than its header says: it was cut short, or written through a pipe";
    }
  }
  return {};
}

}  // namespace

AudioReader::AudioReader(const std::string& path) : path_(path), file_(path) {
  if (file_.error() != 0) throw std::runtime_error(path + ": " + file_.strError());
  truncation_ = find_truncation(file_);
  interleaved_.resize(static_cast<std::size_t>(file_.channels()) * kChunkSamples);
  if (file_.samplerate() == kSampleRate) return;
  soxr_error_t error = nullptr;
  resampler_.reset(
      soxr_create(file_.samplerate(), kSampleRate, 1, &error, nullptr, nullptr, nullptr));
  if (error) throw std::runtime_error(path + ": " + error);
}

std::size_t AudioReader::read(Chunk& chunk) {
  const std::size_t count = resampler_ ? read_resampled(chunk) : read_mono(chunk);
  std::fill(chunk.data() + count, chunk.data() + chunk.size(), 0.0F);
  return count;
}

std::vector<std::string> AudioReader::warnings() const {
  std::vector<std::string> all;
  if (!truncation_.empty()) all.push_back(path_ + ": " + truncation_);
  if (peak_ > kMaxPlausiblePeak) {
    std::ostringstream text;
    text << path_ << ": samples reach " << peak_ << ", where full scale is 1, so the result is "
         << "unreliable. If they are at int16 scale, divide them by 32768";
    all.push_back(text.str());
  }
  return all;
}

std::size_t AudioReader::read_mono(Chunk& mono) {
  const auto count = static_cast<std::size_t>(file_.readf(interleaved_.data(), kChunkSamples));
  if (file_.error() != 0) throw std::runtime_error(path_ + ": " + file_.strError());
  const int channels = file_.channels();
  const float* frame = interleaved_.data();
  for (std::size_t i = 0; i < count; ++i, frame += channels) {
    mono[i] = std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels);
    // One such sample would stay in the LSTM's state, and hide all later speech.
    if (!std::isfinite(mono[i])) throw std::runtime_error(path_ + ": a sample is not finite");
    peak_ = std::max(peak_, std::abs(mono[i]));
  }
  return count;
}

std::size_t AudioReader::read_resampled(Chunk& chunk) {
  std::size_t count = 0;
  while (count < chunk.size()) {
    if (input_taken_ == input_count_) {
      input_count_ = read_mono(input_);
      input_taken_ = 0;
    }
    // No input asks soxr for the samples that its filter still holds.
    const float* input = input_count_ > 0 ? input_.data() + input_taken_ : nullptr;
    std::size_t taken = 0;
    std::size_t made = 0;
    const soxr_error_t error = soxr_process(resampler_.get(), input, input_count_ - input_taken_,
                                            &taken, &chunk[count], chunk.size() - count, &made);
    if (error) throw std::runtime_error(path_ + ": " + error);
    if (!input && made == 0) break;
    input_taken_ += taken;
    count += made;
  }
  return count;
}

}  // namespace vad
