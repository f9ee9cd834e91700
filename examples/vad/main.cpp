// Finds the speech in an audio file, 32 ms at a time, as a live stream would be processed.
#include <CLI/CLI.hpp>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

#include "audio.hpp"
#include "detector.hpp"
#include "segmenter.hpp"
#include "weights.hpp"

namespace vad {
namespace {

using Clock = std::chrono::steady_clock;
using rnnkit::Precision;

struct Options {
  std::string weights_path;
  std::string audio_path;
  std::string precision = rnnkit::name(Precision::kFull);
  bool probabilities = false;
};

Precision parse_precision(const std::string& name) {
  std::string names;
  for (const Precision precision : kPrecisions) {
    if (name == rnnkit::name(precision)) return precision;
    names.append(" ").append(rnnkit::name(precision));
  }
  throw std::runtime_error("--precision is '" + name + "', not one of:" + names);
}

double seconds(std::int64_t samples) { return static_cast<double>(samples) / kSampleRate; }

void print(const std::optional<Segment>& speech) {
  if (!speech) return;
  std::printf("speech from %.3f s to %.3f s\n", seconds(speech->start), seconds(speech->end));
}

void run(const Options& options) {
  const Precision precision = parse_precision(options.precision);
  Detector detector{Weights(options.weights_path), precision};
  AudioReader audio(options.audio_path);
  Segmenter segmenter;
  Chunk chunk;
  std::int64_t length = 0;
  std::size_t steps = 0;
  std::chrono::duration<double, std::micro> busy{};

  for (; const auto samples = static_cast<std::int64_t>(audio.read(chunk)); ++steps) {
    const Clock::time_point start = Clock::now();
    const float probability = detector.step(chunk);
    busy += Clock::now() - start;
    if (options.probabilities) {
      std::printf("%.3f %.7f\n", seconds(length), probability);
    } else {
      print(segmenter.push(probability, samples));
    }
    length += samples;
  }
  print(segmenter.finish());
  for (const std::string& warning : audio.warnings()) {
    std::fprintf(stderr, "vad: warning: %s\n", warning.c_str());
  }
  if (steps == 0) throw std::runtime_error(options.audio_path + ": the file has no samples");
  std::fprintf(stderr, "%.3f s of audio in %zu steps, %.1f microseconds a step\n", seconds(length),
               steps, busy.count() / static_cast<double>(steps));
}

}  // namespace
}  // namespace vad

int main(int argc, char** argv) {
  try {
    vad::Options options;
    CLI::App app("Finds the speech in an audio file, with Silero VAD's weights.");
    app.add_option("weights", options.weights_path,
                   "silero_vad_16k.safetensors, from the silero-vad package on PyPI")
        ->required();
    app.add_option("audio", options.audio_path, "A file such as WAV or FLAC, at any sample rate")
        ->required();
    app.add_option("--precision", options.precision,
                   "The LSTM's weights: full, float16, bfloat16 or int8")
        ->capture_default_str();
    app.add_flag("--probabilities", options.probabilities,
                 "Print each step's time and probability instead of the segments");
    CLI11_PARSE(app, argc, argv);
    vad::run(options);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "vad: %s\n", error.what());
    return 1;
  }
}
