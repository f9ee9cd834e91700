// Turning a stream of speech probabilities into the segments that the silero-vad package's
// get_speech_timestamps finds with its defaults.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "audio.hpp"

namespace vad {

/// In samples.
struct Segment {
  std::int64_t start;
  std::int64_t end;
};

class Segmenter {
 public:
  /// Takes each chunk's probability and length in turn. Returns a segment once enough silence has
  /// followed it.
  std::optional<Segment> push(double probability, std::int64_t samples) {
    const std::int64_t chunk_start = length_;
    length_ += samples;
    if (probability >= kSpeechThreshold) {
      if (speech_start_ == kNone) speech_start_ = chunk_start;
      silence_start_ = kNone;
    } else if (probability < kSilenceThreshold && speech_start_ != kNone) {
      if (silence_start_ == kNone) silence_start_ = chunk_start;
      if (chunk_start - silence_start_ >= kMinSilence) return close(silence_start_);
    }
    return std::nullopt;
  }

  /// Ends the open segment, if any, with the stream.
  std::optional<Segment> finish() { return speech_start_ == kNone ? std::nullopt : close(length_); }

 private:
  // A probability between the two neither starts nor ends speech or silence.
  static constexpr double kSpeechThreshold = 0.5;
  static constexpr double kSilenceThreshold = 0.35;
  static constexpr int kMinSilence = kSampleRate * 100 / 1000;
  static constexpr int kMinSpeech = kSampleRate * 250 / 1000;
  static constexpr int kPadding = kSampleRate * 30 / 1000;
  static_assert(2 * kPadding <= kMinSilence, "padded segments must not overlap");
  static constexpr std::int64_t kNone = -1;

  std::optional<Segment> close(std::int64_t end) {
    const std::int64_t start = speech_start_;
    speech_start_ = silence_start_ = kNone;
    if (end - start <= kMinSpeech) return std::nullopt;
    return Segment{std::max<std::int64_t>(start - kPadding, 0), std::min(end + kPadding, length_)};
  }

  std::int64_t length_ = 0;
  std::int64_t speech_start_ = kNone;
  std::int64_t silence_start_ = kNone;
};

}  // namespace vad
