// Import and export. tests/peers checks the formats against the libraries that define them.
#include "rnnkit/convert.hpp"

#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace rnnkit::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Format kAllFormats[] = {Format::kPyTorch, Format::kCudnn,  Format::kMxnet, Format::kOnnx,
                                  Format::kKeras,   Format::kOneDnn, Format::kMiopen};
constexpr float kUnwritten = -1;

/// The tensors of a format.
struct Foreign {
  Foreign(const Config& config, Format format) : tensors(format_tensor_count(config, format)) {
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      tensors[index].assign(format_tensor(config, format, index).count, kUnwritten);
    }
  }

  template <class T>
  std::vector<Span<T>> spans() {
    return {tensors.begin(), tensors.end()};
  }

  std::vector<std::vector<float>> tensors;
};

/// 0, 1, 2...
std::vector<float> counting(const Config& config) {
  std::vector<float> flat(param_count(config));
  std::iota(flat.begin(), flat.end(), 0.0F);
  return flat;
}

Foreign exported(const Config& config, Format format, Params<float> params) {
  Foreign foreign(config, format);
  EXPECT_STREQ(export_params<float>(config, format, params, foreign.spans<float>()).message(), "");
  return foreign;
}

std::vector<float> imported(const Config& config, Format format, Foreign foreign) {
  std::vector<float> flat(param_count(config), kUnwritten);
  EXPECT_STREQ(import_params<float>(config, format, foreign.spans<const float>(), flat).message(),
               "");
  return flat;
}

std::vector<Config> models_to_convert() {
  std::vector<Config> all;
  for (const Direction direction : {Direction::kForward, Direction::kBidirectional}) {
    for (const Bias bias : {Bias::kNone, Bias::kInput, Bias::kBoth}) {
      all.push_back({Cell::kRnnTanh, 1, 3, 2, direction, bias});
      for (const bool option : {false, true}) {
        all.push_back({Cell::kGru, 2, 3, 3, direction, bias, 0, false, false, option});
        all.push_back({Cell::kLstm, 5, 3, 2, direction, bias, 0, option});
        all.push_back({Cell::kLstm, 5, 3, 2, direction, bias, 2, option});
      }
    }
  }
  return all;
}

TEST(Convert, RoundTripsWriteEverythingAndLoseNothing) {
  for (const Format format : kAllFormats) {
    int supported = 0;
    for (const Config& config : models_to_convert()) {
      if (!check_format(config, format).ok()) continue;
      SCOPED_TRACE(testing::Message() << static_cast<int>(format) << ", model " << supported++);
      const Foreign foreign = exported(config, format, counting(config));
      EXPECT_THAT(foreign.tensors, Each(Each(testing::Ne(kUnwritten))));
      const std::vector<float> flat = imported(config, format, foreign);
      EXPECT_EQ(exported(config, format, flat).tensors, foreign.tensors);
      const bool merges = format == Format::kKeras || format == Format::kOneDnn;
      EXPECT_TRUE((merges && config.bias == Bias::kBoth) || flat == counting(config));
    }
    EXPECT_GE(supported, 18);
  }
}

TEST(Convert, CudnnIsOurFlatArrayAndSeparateTensorsExportAlike) {
  const Config config{Cell::kLstm, 5, 3, 1, Direction::kBidirectional, Bias::kInput, 2};
  const std::vector<float> flat = counting(config);
  const std::vector<LayerParams<const float>> layer_directions{
      layer_params(config, flat.data(), 0, 0), layer_params(config, flat.data(), 0, 1)};
  EXPECT_THAT(exported(config, Format::kCudnn, layer_directions).tensors, ElementsAre(flat));
}

TEST(Convert, MiopenPutsBothDirectionsOfWBeforeR) {
  const Config rnn{Cell::kRnnTanh, 1, 1, 2, Direction::kBidirectional};
  EXPECT_THAT(exported(rnn, Format::kMiopen, counting(rnn)).tensors[0],
              ElementsAre(0, 2, 1, 3, 4, 5, 7, 8, 6, 9, 10, 12, 11, 13, 14, 16, 15, 17));
}

TEST(Convert, MiopenGatesAreIfogAndZrn) {
  const Config lstm{Cell::kLstm, 1, 1, 1, Direction::kForward, Bias::kNone};
  EXPECT_THAT(exported(lstm, Format::kMiopen, counting(lstm)).tensors[0],
              ElementsAre(0, 1, 3, 2, 4, 5, 7, 6));
  const Config gru{Cell::kGru, 1, 1};
  EXPECT_THAT(exported(gru, Format::kMiopen, counting(gru)).tensors[0],
              ElementsAre(1, 0, 2, 4, 3, 5, 7, 6, 8, 10, 9, 11));
}

TEST(Convert, TwoBiasesThatBecomeOneAreAdded) {
  const Config gru{Cell::kGru, 1, 1};  // b_ih is 6 7 8 and b_hh 9 10 11.
  EXPECT_THAT(exported(gru, Format::kOneDnn, counting(gru)).tensors[2], ElementsAre(17, 15, 8, 11));
  Config rnn{Cell::kRnnRelu, 1, 1};
  const Foreign two = exported(rnn, Format::kPyTorch, counting(rnn));
  rnn.bias = Bias::kInput;
  EXPECT_THAT(imported(rnn, Format::kPyTorch, two), ElementsAre(0, 1, 5));
}

TEST(Convert, ABiasThatWouldBeLostIsRefused) {
  const auto expect_refused = [](Bias bias, Format format, const char* cause) {
    const Config config{Cell::kGru, 1, 1, 2, Direction::kBidirectional, bias};
    Foreign foreign = exported(config, format, counting(config));
    foreign.tensors.back().back() = std::numeric_limits<float>::min();
    std::vector<float> flat(param_count(config), kUnwritten);
    const Status status = import_params<float>(config, format, foreign.spans<const float>(), flat);
    EXPECT_EQ(status.code(), Code::kUnsupported);
    EXPECT_THAT(status.message(),
                HasSubstr(std::string("b_hh of layer 1 is not zero, but ") + cause));
    EXPECT_THAT(flat, Each(kUnwritten));
  };
  expect_refused(Bias::kNone, Format::kMxnet, "bias is kNone");
  expect_refused(Bias::kInput, Format::kOnnx, "bias is kInput");
  expect_refused(Bias::kInput, Format::kOneDnn, "bias is kInput");
}

TEST(Convert, AnOptionThatTheFormatLacksIsNamed) {
  const auto expect_refused = [](Format format, const char* option, const auto& set) {
    Config config{Cell::kLstm, 2, 3};
    set(config);
    std::vector<float> flat = counting(config);
    for (const Status& status :
         {check_format(config, format), import_params<float>(config, format, {}, flat),
          export_params<float>(config, format, flat, {})}) {
      EXPECT_EQ(status.code(), Code::kUnsupported);
      EXPECT_THAT(status.message(), HasSubstr(option));
    }
    EXPECT_EQ(format_tensor_count(config, format), 0U);
    EXPECT_EQ(format_tensor(config, format, 0).count, 0U);
  };
  expect_refused(Format::kPyTorch, "gru_reset_before", [](Config& config) {
    config.cell = Cell::kGru;
    config.gru_reset_before = true;
  });
  expect_refused(Format::kMiopen, "kReverse", [](Config& c) { c.direction = Direction::kReverse; });
  expect_refused(Format::kOnnx, "projection_size", [](Config& c) { c.projection_size = 2; });
  expect_refused(Format::kOnnx, "cell_clip", [](Config& c) { c.cell_clip_max = 1; });
  expect_refused(Format::kCudnn, "peephole", [](Config& c) { c.peephole = true; });
  expect_refused(Format::kMxnet, "coupled_gates", [](Config& c) { c.coupled_gates = true; });
  expect_refused(Format::kOneDnn, "gate_clip", [](Config& c) { c.gate_clip = 1; });
  const auto relu_for_g = [](Config& c) { c.activations[0][1].kind = ActivationKind::kRelu; };
  expect_refused(Format::kPyTorch, "other activations", relu_for_g);
  expect_refused(Format::kKeras, "g and h", relu_for_g);
  expect_refused(Format::kKeras, "go_backwards reverses the next layer's input", [](Config& c) {
    c.direction = Direction::kReverse;
    c.num_layers = 2;
  });
}

TEST(Convert, OnlyKerasLacksReverseStacks) {
  Config config{Cell::kRnnRelu, 1, 1, 2, Direction::kReverse};
  EXPECT_THAT(check_format(config, Format::kKeras).message(),
              testing::EndsWith("convert each layer as its own model"));
  EXPECT_STREQ(check_format(config, Format::kOnnx).message(), "");
  EXPECT_STREQ(check_format(config, Format::kOneDnn).message(), "");
  config.num_layers = 1;
  EXPECT_STREQ(check_format(config, Format::kKeras).message(), "");
}

TEST(Convert, AProjectionTooWideForTheLibraryIsNamedButStillConverts) {
  for (const Format format : {Format::kPyTorch, Format::kCudnn, Format::kMxnet, Format::kOneDnn}) {
    for (const Index projection : {2, 3, 4}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(format) << ", P = " << projection);
      const Config config{Cell::kLstm, 2, 3, 2, Direction::kForward, Bias::kInput, projection};
      const Status status = check_format(config, format);
      if (projection >= 3 && (format == Format::kPyTorch || format == Format::kCudnn)) {
        EXPECT_EQ(status.code(), Code::kUnsupported);
        EXPECT_THAT(status.message(),
                    HasSubstr("projection_size is " + std::to_string(projection)));
        EXPECT_THAT(status.message(), HasSubstr("below hidden_size, 3"));
      } else {
        EXPECT_STREQ(status.message(), "");
      }
      const std::vector<float> flat = counting(config);
      EXPECT_EQ(imported(config, format, exported(config, format, flat)), flat);
    }
  }
}

TEST(Convert, OneDnnHasSigmoidAndLeakyReluVanillaCells) {
  for (const ActivationKind kind : {ActivationKind::kSigmoid, ActivationKind::kLeakyRelu}) {
    Config config{Cell::kRnnTanh, 1, 1};
    config.activations[0][0].kind = kind;
    ASSERT_STREQ(check_format(config, Format::kOneDnn).message(), "");
    EXPECT_THAT(exported(config, Format::kOneDnn, counting(config)).tensors,
                ElementsAre(ElementsAre(0), ElementsAre(1), ElementsAre(5)));
    EXPECT_FALSE(check_format(config, Format::kPyTorch).ok());
    config.direction = Direction::kBidirectional;  // A primitive has one function for both.
    EXPECT_FALSE(check_format(config, Format::kOneDnn).ok());
    config.activations[1][0].kind = kind;
    EXPECT_TRUE(check_format(config, Format::kOneDnn).ok());
    config.cell = Cell::kLstm;  // Its f is a sigmoid already.
    EXPECT_EQ(check_format(config, Format::kOneDnn).ok(), kind == ActivationKind::kSigmoid);
  }
}

TEST(Convert, ADefaultAlphaCountsAsItsValue) {
  Config config{Cell::kLstm, 2, 3};
  config.activations[0][1] = {ActivationKind::kLeakyRelu};
  config.activations[0][2] = {ActivationKind::kLeakyRelu, 0.01};
  EXPECT_STREQ(check_format(config, Format::kKeras).message(), "");
}

TEST(Convert, BadArgumentsAreNamedAndWriteNothing) {
  const Config config{Cell::kLstm, 2, 3};
  std::vector<float> flat = counting(config);
  Foreign foreign(config, Format::kOnnx);
  std::vector<Span<float>> spans = foreign.spans<float>();
  const auto expect_refused = [&](const char* cause, Format format, Span<float> ours) {
    const std::vector<Span<const float>> sources(spans.begin(), spans.end());
    EXPECT_THAT(import_params<float>(config, format, sources, ours).message(), HasSubstr(cause));
    EXPECT_THAT(export_params<float>(config, format, {ours.data, ours.count}, spans).message(),
                HasSubstr(cause));
  };
  expect_refused("format has the unknown value 7", static_cast<Format>(7), flat);
  expect_refused("tensors has a count of 3, but needs 4", Format::kPyTorch, flat);
  expect_refused("param_count is 84", Format::kOnnx, {flat.data(), 83});
  spans[2].count = 12;
  expect_refused("B_l0 has a count of 12, but needs 24", Format::kOnnx, flat);
  spans[1].data = nullptr;
  expect_refused("R_l0 is null", Format::kOnnx, flat);
  EXPECT_STREQ(check_format({}, Format::kOnnx).message(), "cell is not set");
  EXPECT_EQ(flat, counting(config));
  EXPECT_THAT(foreign.tensors, Each(Each(kUnwritten)));
}

}  // namespace
}  // namespace rnnkit::test
