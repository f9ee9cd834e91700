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
#include "safetensors.hpp"
#include "segmenter.hpp"
#include "support/allocations.hpp"

namespace vad {
namespace {

using rnnkit::Precision;
using Tensors = std::map<std::string, Safetensors::Shape>;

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
    expect_error([this] { Detector{Safetensors(path)}; }, cause);
  }

  void expect_audio_error(const std::string& cause) const {
    Chunk chunk;
    expect_error([&] { AudioReader(path).read(chunk); }, cause);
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
  expect_weights_error("not a safetensors header");
  write_safetensors("{}", {});
  expect_weights_error("no tensor stft_conv.weight");
  write_weights({{"lstm_cell.bias_hh", {256}}});
  expect_weights_error("lstm_cell.bias_hh is F32 .256., not F32 .512.");
  write_weights({}, NAN);
  expect_weights_error("not finite");

  const std::string start = R"({"stft_conv.weight": {"shape": [258, 1, 256], "dtype": )";
  write_safetensors(start + R"("F16", "data_offsets": [0, 4]}})", {0});
  expect_weights_error("is F16");
  write_safetensors(start + R"("F32", "data_offsets": [0, 4]}})", {0});
  expect_weights_error("wrong length");
  write_safetensors(start + R"("F32", "data_offsets": [4, 0]}})", {0});
  expect_weights_error("ends before it begins");
}

TEST_F(Files, Float16RefusesHugeWeights) {
  write_weights({}, 1e5F);
  const Safetensors weights(path);
  EXPECT_THAT([&] { Detector(weights, Precision::kFloat16); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("float16")));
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

TEST_F(Files, BadAudio) {
  expect_audio_error("No such file");
  write_weights();
  expect_audio_error("not recognised");
  write_audio({0, 0}, kFloatWav, 1, 44100);
  expect_audio_error("44100 Hz.*16000 Hz");
  write_audio({0, NAN});
  expect_audio_error("a sample is not finite");
}

TEST(Segmenter, BridgesShortGapsAndDropsShortSounds) {
  // A digit is a probability in tenths, for 1/16 s.
  const std::string stream = "44444009944099000990099999";
  Segmenter segmenter;
  std::vector<double> edges;
  const auto record = [&](const std::optional<Segment>& speech) {
    if (speech) edges.insert(edges.end(), {speech->start * 16, speech->end * 16});
  };
  double index = 0;
  for (const char digit : stream) {
    record(segmenter.push(static_cast<float>(digit - '0') / 10, {index / 16, (index + 1) / 16}));
    ++index;
  }
  record(segmenter.finish());
  EXPECT_EQ(edges, (std::vector<double>{7, 14, 21, 26}));
}

#ifdef VAD_COUNTS_ALLOCATIONS
TEST_F(Files, StepsAllocateNothing) {
  using rnnkit::test::allocations;
  for (const Precision precision : kPrecisions) {
    write_weights();
    const auto at_start = allocations();
    Detector detector{Safetensors(path), precision};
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
