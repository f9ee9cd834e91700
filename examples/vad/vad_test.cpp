// All that needs no real weights. test_silero.py checks the probabilities.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "audio.hpp"
#include "detector.hpp"
#include "segmenter.hpp"
#include "support/allocations.hpp"
#include "weights.hpp"

namespace vad {
namespace {

using rnnkit::Precision;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Tensors = std::map<std::string, Weights::Shape>;

/// Each test has one file of its own, in the working directory.
class Files : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  void write_safetensors(const std::string& header, const std::vector<float>& values) const {
    const std::uint64_t header_bytes = header.size();
    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes) << header;
    file.write(reinterpret_cast<const char*>(values.data()),
               static_cast<std::streamsize>(values.size() * sizeof(float)));
  }

  /// Silero's tensors, after `changes`, with `value` everywhere.
  void write_weights(Tensors changes = {}, float value = 0.01F) const {
    changes.insert({{"stft_conv.weight", {258, 1, 256}},
                    {"conv1.weight", {128, 129, 3}},
                    {"conv1.bias", {128}},
                    {"conv2.weight", {64, 128, 3}},
                    {"conv2.bias", {64}},
                    {"conv3.weight", {64, 64, 3}},
                    {"conv3.bias", {64}},
                    {"conv4.weight", {128, 64, 3}},
                    {"conv4.bias", {128}},
                    {"lstm_cell.weight_ih", {512, 128}},
                    {"lstm_cell.weight_hh", {512, 128}},
                    {"lstm_cell.bias_ih", {512}},
                    {"lstm_cell.bias_hh", {512}},
                    {"final_conv.weight", {1, 128, 1}},
                    {"final_conv.bias", {1}}});
    std::ostringstream header;
    std::vector<float> values;
    header << R"({"__metadata__": {})";
    for (const auto& [name, shape] : changes) {
      std::size_t count = 1;
      header << ", \"" << name << R"(": {"dtype": "F32", "shape": [)" << shape[0];
      for (std::size_t axis = 1; axis < shape.size(); ++axis) header << ',' << shape[axis];
      for (const std::int64_t size : shape) count *= static_cast<std::size_t>(size);
      header << R"(], "data_offsets": [)" << values.size() * sizeof(float) << ',';
      values.resize(values.size() + count, value);
      header << values.size() * sizeof(float) << "]}";
    }
    write_safetensors(header.str() + '}', values);
  }

  void write_audio(const std::vector<float>& interleaved, int format = kFloatWav, int channels = 1,
                   int rate = kSampleRate) const {
    SndfileHandle file(path, SFM_WRITE, format, channels, rate);
    file.write(interleaved.data(), static_cast<sf_count_t>(interleaved.size()));
  }

  template <class Action>
  void expect_error(Action action, const std::string& cause) const {
    EXPECT_THAT(action, testing::ThrowsMessage<std::runtime_error>(
                            testing::ContainsRegex('^' + path + ": .*" + cause)));
  }

  void expect_weights_error(const std::string& cause) const {
    expect_error([this] { Detector{Weights(path)}; }, cause);
  }

  void expect_audio_error(const std::string& cause) const {
    Chunk chunk;
    expect_error([&] { AudioReader(path).read(chunk); }, cause);
  }

  std::vector<float> read_audio() const {
    AudioReader audio(path);
    std::vector<float> samples;
    for (Chunk chunk; const std::size_t count = audio.read(chunk);) {
      samples.insert(samples.end(), chunk.data(), chunk.data() + count);
    }
    return samples;
  }

  std::vector<std::string> audio_warnings() const {
    AudioReader audio(path);
    for (Chunk chunk; audio.read(chunk) > 0;) continue;
    return audio.warnings();
  }

  static constexpr int kFloatWav = SF_FORMAT_WAV | SF_FORMAT_FLOAT;
  const std::string path = testing::UnitTest::GetInstance()->current_test_info()->name();
};

TEST_F(Files, CutOffWeights) {
  write_weights();
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
  expect_weights_error("cut off before the end of stft_conv.weight");
  std::filesystem::resize_file(path, 100);
  expect_weights_error("cut off inside its header");
  std::filesystem::resize_file(path, 0);
  expect_weights_error("not a safetensors file");
}

TEST_F(Files, ForeignOrDamagedWeights) {
  write_audio({0, 0});
  expect_weights_error("not a safetensors file");
  write_safetensors("{\"stft", {});
  expect_weights_error("not valid JSON");
  write_safetensors("{}", {});
  expect_weights_error("no tensor stft_conv.weight");
  write_weights({{"lstm_cell.bias_hh", {256}}});
  expect_weights_error("lstm_cell.bias_hh is .256., but the model needs .512.");
  write_weights({{"lstm_cell.weight_ih", {512, 64}}});
  expect_weights_error("lstm_cell is not one plain LSTM layer");
  write_weights({{"conv2.bias", {32, 2}}});
  expect_weights_error("conv2.bias is .32,2., not .64.");
  write_weights({}, NAN);
  expect_weights_error("not finite");

  const std::string start = R"({"stft_conv.weight": {"shape": [258, 1, 256], "dtype": )";
  write_safetensors(start + R"("I32", "data_offsets": [0, 4]}})", {0});
  expect_weights_error("is I32");
  write_safetensors(start + R"("F32", "data_offsets": [0, 4]}})", {0});
  expect_weights_error("wrong length");
  write_safetensors(start + R"("F32", "data_offsets": [4, 0]}})", {0});
  expect_weights_error("ends before it begins");
}

TEST_F(Files, Float16RefusesHugeWeights) {
  write_weights({}, 1e5F);
  const Weights weights(path);
  EXPECT_THAT([&] { Detector(weights, Precision::kFloat16); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("float16")));
  EXPECT_NO_THROW(Detector(weights, Precision::kBFloat16));
}

TEST_F(Files, AudioFormatsGiveTheMeanOfTheChannels) {
  constexpr std::size_t kFrames = kChunkSamples + 10;
  const auto mean = [](std::size_t frame) { return std::sin(static_cast<float>(frame)) / 2; };
  for (const int format : {SF_FORMAT_WAV | SF_FORMAT_PCM_16, SF_FORMAT_WAV | SF_FORMAT_PCM_24,
                           SF_FORMAT_FLAC | SF_FORMAT_PCM_24, kFloatWav}) {
    for (const int channels : {1, 2}) {
      std::vector<float> interleaved;
      for (std::size_t frame = 0; frame < kFrames; ++frame) {
        interleaved.push_back(mean(frame) * static_cast<float>(channels));
        if (channels == 2) interleaved.push_back(0);
      }
      write_audio(interleaved, format, channels);

      AudioReader audio(path);
      Chunk chunk;
      std::size_t frame = 0;
      while (audio.read(chunk) > 0) {
        for (const float sample : chunk) {
          ASSERT_NEAR(sample, frame < kFrames ? mean(frame) : 0, 1e-4) << "format " << format;
          ++frame;
        }
      }
      EXPECT_EQ(frame, 2 * chunk.size());
    }
  }
}

TEST_F(Files, OtherRatesAreResampledWithoutDelayOrAliases) {
  const auto tone = [](double hertz, int sample, int rate) {
    return static_cast<float>(std::sin(2 * M_PI * hertz * sample / rate) / 4);
  };
  for (const int rate : {8000, 11025, 22050, 44100, 48000, 192000}) {
    std::vector<float> second;
    second.reserve(static_cast<std::size_t>(rate));
    for (int i = 0; i < rate; ++i) {
      second.push_back(tone(440, i, rate) + (rate > kSampleRate ? tone(10000, i, rate) : 0));
    }
    write_audio(second, kFloatWav, 1, rate);
    const std::vector<float> samples = read_audio();
    ASSERT_EQ(samples.size(), std::size_t{kSampleRate}) << rate;
    // The tones' abrupt ends ring in the filter.
    for (int i = kChunkSamples; i < kSampleRate - kChunkSamples; ++i) {
      ASSERT_NEAR(samples[static_cast<std::size_t>(i)], tone(440, i, kSampleRate), 1e-4) << rate;
    }
  }
  write_audio(std::vector<float>(30), kFloatWav, 1, 48000);  // Shorter than the filter.
  EXPECT_EQ(read_audio().size(), 10U);
}

TEST_F(Files, AudioThatIsCutShortGivesAWarning) {
  for (const int container : {SF_FORMAT_WAV, SF_FORMAT_WAVEX, SF_FORMAT_RF64, SF_FORMAT_AIFF}) {
    write_audio(std::vector<float>(1000), container | SF_FORMAT_PCM_16);
    const auto bytes = std::filesystem::file_size(path);
    EXPECT_THAT(audio_warnings(), IsEmpty());
    std::filesystem::resize_file(path, bytes + 128);  // As a tag at the end would.
    EXPECT_THAT(audio_warnings(), IsEmpty());
    std::filesystem::resize_file(path, bytes - 1000);
    EXPECT_THAT(audio_warnings(),
                ElementsAre(HasSubstr(path + ": the file is 1000 bytes shorter")));
    EXPECT_EQ(read_audio().size(), 500U);
  }
}

TEST_F(Files, FloatsAtInt16ScaleGiveAWarning) {
  write_audio({0, 1.5F, -2});
  EXPECT_THAT(audio_warnings(), IsEmpty());
  for (const int rate : {kSampleRate, 44100}) {
    write_audio({0, 3, -300}, kFloatWav, 1, rate);
    EXPECT_THAT(audio_warnings(), ElementsAre(testing::ContainsRegex("reach 300,.*by 32768")));
  }
}

TEST_F(Files, BadAudio) {
  expect_audio_error("No such file");
  write_weights();
  expect_audio_error("not recognised");
  write_audio({0, NAN});
  expect_audio_error("a sample is not finite");
}

/// Each segment's start and end. A digit is a chunk's probability in tenths.
std::vector<std::int64_t> edges(const std::string& stream, int last_chunk = kChunkSamples) {
  Segmenter segmenter;
  std::vector<std::int64_t> all;
  const auto record = [&](const std::optional<Segment>& speech) {
    if (speech) all.insert(all.end(), {speech->start, speech->end});
  };
  for (const char& digit : stream) {
    const int samples = &digit == &stream.back() ? last_chunk : kChunkSamples;
    record(segmenter.push((digit - '0') / 10.0, samples));
  }
  record(segmenter.finish());
  return all;
}

// The edges are those of get_speech_timestamps_from_probs in silero-vad 6.3.
TEST(Segmenter, FindsSilerosSegments) {
  EXPECT_THAT(edges("999999900009999999"), ElementsAre(0, 9216));
  EXPECT_THAT(edges("9999999000009999999"), IsEmpty());
  EXPECT_THAT(edges("44599999990000099999999"), ElementsAre(544, 5600, 7200, 11776));
  EXPECT_THAT(edges("9444444430000"), ElementsAre(0, 4576));
  EXPECT_THAT(edges("99999999044440"), ElementsAre(0, 4576));
  EXPECT_THAT(edges("99999999044444"), ElementsAre(0, 7168));
  EXPECT_THAT(edges("099999000", 416), IsEmpty());
  EXPECT_THAT(edges("099999000", 417), ElementsAre(32, 4513));
}

#ifdef VAD_COUNTS_ALLOCATIONS
TEST_F(Files, StepsAllocateNothing) {
  using rnnkit::test::allocations;
  for (const Precision precision : kPrecisions) {
    write_weights();
    const auto at_start = allocations();
    Detector detector{Weights(path), precision};
    write_audio(std::vector<float>(kSampleRate, 0.1F));
    AudioReader audio(path);
    const auto after_loading = allocations();
    ASSERT_GT(after_loading, at_start);
    for (Chunk chunk; audio.read(chunk) > 0;) detector.step(chunk);
    EXPECT_EQ(allocations(), after_loading) << rnnkit::name(precision);
  }
}
#endif

}  // namespace
}  // namespace vad
