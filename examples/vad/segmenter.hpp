// Turning a stream of speech probabilities into segments.
#pragma once

#include <optional>

namespace vad {

/// In seconds.
struct Segment {
  double start;
  double end;
};

class Segmenter {
 public:
  /// Takes each chunk in turn. Returns a segment once enough silence has followed it.
  std::optional<Segment> push(float probability, const Segment& chunk) {
    if (probability >= (in_speech_ ? kStayThreshold : kStartThreshold)) {
      speech_ = {in_speech_ ? speech_.start : chunk.start, chunk.end};
      in_speech_ = true;
    }
    return chunk.end - speech_.end >= kMinSilenceSeconds ? finish() : std::nullopt;
  }

  /// Closes the open segment, if any, at the end of the stream.
  std::optional<Segment> finish() {
    const bool keep = in_speech_ && speech_.end - speech_.start >= kMinSpeechSeconds;
    in_speech_ = false;
    return keep ? std::optional(speech_) : std::nullopt;
  }

 private:
  // The defaults of the silero-vad package.
  static constexpr float kStartThreshold = 0.5F;
  static constexpr float kStayThreshold = 0.35F;
  static constexpr double kMinSilenceSeconds = 0.1;
  static constexpr double kMinSpeechSeconds = 0.25;

  bool in_speech_ = false;
  Segment speech_{};
};

}  // namespace vad
