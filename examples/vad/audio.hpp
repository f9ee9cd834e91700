// Reading an audio file as 16 kHz mono, 32 ms at a time.
#pragma once

#include <sndfile.hh>

#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace vad {

inline constexpr int kSampleRate = 16000;
inline constexpr int kChunkSamples = 512;

using Chunk = std::array<float, kChunkSamples>;

/// Takes any format of libsndfile's. Throws std::runtime_error, naming the file and the cause.
class AudioReader {
 public:
  explicit AudioReader(const std::string& path);

  /// Averages the channels, and pads the last chunk with silence. Returns the number of samples
  /// read: 0 at the end.
  std::size_t read(Chunk& chunk);

 private:
  std::string path_;
  SndfileHandle file_;
  std::vector<float> interleaved_;
};

}  // namespace vad
