// Reading an audio file as 16 kHz mono, 32 ms at a time.
#pragma once

#include <soxr.h>
#include <sndfile.hh>

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace vad {

inline constexpr int kSampleRate = 16000;
inline constexpr int kChunkSamples = 512;

using Chunk = std::array<float, kChunkSamples>;

/// Takes any format of libsndfile's, at any rate. Throws std::runtime_error, naming the file and
/// the cause.
class AudioReader {
 public:
  explicit AudioReader(const std::string& path);

  /// Averages the channels, resamples, and pads the last chunk with silence. Returns the number of
  /// samples read: 0 at the end.
  std::size_t read(Chunk& chunk);

  /// Reasons to doubt the file or the samples read so far, each with the file's name.
  std::vector<std::string> warnings() const;

 private:
  /// Up to a chunk at the file's own rate.
  std::size_t read_mono(Chunk& mono);
  std::size_t read_resampled(Chunk& chunk);

  std::string path_;
  SndfileHandle file_;
  std::vector<float> interleaved_;
  float peak_ = 0;
  std::string truncation_;  ///< A warning, or empty.

  std::unique_ptr<soxr, decltype(&soxr_delete)> resampler_{nullptr,
                                                           soxr_delete};  ///< Null at 16 kHz.
  Chunk input_{};  ///< The resampler has taken input_taken_ of its input_count_ samples.
  std::size_t input_count_ = 0;
  std::size_t input_taken_ = 0;
};

}  // namespace vad
