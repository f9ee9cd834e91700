// The fixture for model files of built-in cells.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <limits>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <rnnkit/api.hpp>
#include <rnnkit/safetensors.hpp>

#include "support.hpp"

namespace rnnkit {

using Shapes = std::map<std::string, std::vector<Index>>;

/// The model in version1.safetensors.
inline Config unusual_lstm() {
  Config config{Cell::kLstm, 2, 3, 2, Direction::kBidirectional, Bias::kInput, 2, true, true};
  config.gate_clip = 0.1 + 0.2;
  config.cell_clip_min = -0.0;
  config.cell_clip_max = 1234.5;
  config.activations[0][0] = {ActivationKind::kHardSigmoid, 1.0 / 6};
  config.activations[1][2] = {ActivationKind::kScaledTanh, 1e-300, -1e300};
  config.precision = Precision::kInt16;
  return config;
}

template <class T = float>
std::vector<T> counting(const Config& config) {
  std::vector<T> flat(param_count(config));
  std::iota(flat.begin(), flat.end(), T{0});
  return flat;
}

inline Shapes torch_shapes(const Config& config, const std::string& prefix = "") {
  Shapes shapes;
  for (std::size_t i = 0; i < format_tensor_count(config, Format::kPyTorch); ++i) {
    const TensorInfo info = format_tensor(config, Format::kPyTorch, i);
    shapes[prefix + info.name] = {info.shape, info.shape + info.rank};
  }
  return shapes;
}

class ModelFile : public FileTest {
 protected:
  /// The values count up through the tensors, in the order of their names.
  void write_state_dict(const Shapes& shapes, const nlohmann::json& metadata = {}) const {
    nlohmann::json header{{"__metadata__", metadata}};
    header["steps"] = {{"dtype", "I64"}, {"shape", std::vector<int>{}}, {"data_offsets", {0, 8}}};
    std::vector<float> values;
    for (const auto& [name, shape] : shapes) {
      const std::size_t begin = 8 + 4 * values.size();
      Index count = 1;
      for (const Index axis : shape) count *= axis;
      while (count-- > 0) values.push_back(static_cast<float>(values.size()));
      header[name] = {
          {"dtype", "F32"}, {"shape", shape}, {"data_offsets", {begin, 8 + 4 * values.size()}}};
    }
    write(framed(header.dump() + "   ", std::string(8, '\0') + bytes_of(values)));
  }

  template <class T>
  void write_tensor(const std::string& dtype, const std::vector<T>& values) const {
    const std::string data = bytes_of(values);
    const nlohmann::json tensor{
        {"dtype", dtype}, {"shape", {values.size()}}, {"data_offsets", {0, data.size()}}};
    write(framed(nlohmann::json{{"t", tensor}}.dump(), data));
  }

  void expect_config(const Config& expected, const LoadOptions& options = {}) const {
    Config config;
    std::vector<float> flat;
    ASSERT_THAT(load_model(path, config, flat, options), Succeeds());
    EXPECT_EQ(members(config), members(expected));
  }

  void expect_refusal(const std::string& cause, const LoadOptions& options = {}) const {
    Config config = unusual_lstm();
    std::vector<float> flat{42};
    EXPECT_THAT(load_model(path, config, flat, options).message(), testing::HasSubstr(cause));
    EXPECT_EQ(members(config), members(unusual_lstm()));
    EXPECT_THAT(flat, testing::ElementsAre(42));
  }

  template <class T>
  void expect_round_trip(const Config& config) const {
    std::vector<T> flat = counting<T>(config), loaded;
    flat[0] = std::numeric_limits<T>::signaling_NaN();
    flat[1] = -T{0};
    flat[2] = std::numeric_limits<T>::denorm_min();
    ASSERT_THAT(save_model<T>(path, config, flat, {"réseau"}), Succeeds());
    Config found;
    ASSERT_THAT(load_model(path, found, loaded), Succeeds());
    EXPECT_EQ(members(found), members(config));
    EXPECT_EQ(bytes_of(loaded), bytes_of(flat));
  }

  Status save_gru(const fs::path& to, const SaveOptions<float>& options = {}) const {
    return save_model<float>(to, gru, counting(gru), options);
  }

  auto file_count() const { return std::distance(fs::directory_iterator(folder), {}); }

  const Config gru{Cell::kGru, 2, 3};
  const fs::path fixture = RNNKIT_FILE_FIXTURES "/version1.safetensors";
};

}  // namespace rnnkit
