// What the tests of model files share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <tuple>
#include <vector>

#include <rnnkit/config.hpp>

namespace rnnkit {

namespace fs = std::filesystem;

MATCHER(Succeeds, "") {  // NOLINT(readability-identifier-naming): as GoogleMock's own.
  *result_listener << arg.message();
  return arg.ok();
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline std::string framed(const std::string& header, const std::string& data = "") {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

/// Every member, with the bits of the numbers.
inline auto members(const Config& c) {
  std::vector<double> numbers{c.gate_clip, c.cell_clip_min, c.cell_clip_max};
  for (const auto& direction : c.activations) {
    for (const Activation& a : direction)
      numbers.insert(numbers.end(), {static_cast<double>(a.kind), a.alpha, a.beta});
  }
  return std::tuple(c.cell, c.input_size, c.hidden_size, c.num_layers, c.direction, c.bias,
                    c.projection_size, c.peephole, c.coupled_gates, c.gru_reset_before, c.precision,
                    c.skip_input, c.sum_directions, bytes_of(numbers));
}

/// Each test has a directory of its own.
class FileTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(folder);
    fs::create_directory(folder);
  }
  void TearDown() override { fs::remove_all(folder); }

  void write(const std::string& bytes) const {
    fs::remove(path);  // Truncating makes some file systems wait for the disk.
    std::ofstream(path, std::ios::binary) << bytes;
  }

  const fs::path folder = testing::UnitTest::GetInstance()->current_test_info()->name();
  const fs::path path = folder / "modèle 模型.safetensors";
};

}  // namespace rnnkit
