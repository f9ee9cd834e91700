// What the tests of the C interface share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

#include <rnnkit/rnnkit.h>
#include <rnnkit/cells.hpp>
#include <rnnkit/safetensors.hpp>
#include <rnnkit/stream.hpp>

namespace rnnkit::test {

template <class T>
inline constexpr int kScalar = std::is_same_v<T, float> ? RNNKIT_FLOAT : RNNKIT_DOUBLE;

template <class Struct>
Struct sized() {
  Struct value = {};
  value.struct_size = sizeof value;
  return value;
}

template <class T>
rnnkit_input in(const std::vector<T>& values) {
  return {values.empty() ? nullptr : values.data(), values.size() * sizeof(T)};
}
template <class T>
rnnkit_output out(std::vector<T>& values) {
  return {values.empty() ? nullptr : values.data(), values.size() * sizeof(T)};
}

template <class T>
std::vector<T> noise(Index count, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<T> values(static_cast<std::size_t>(count));
  for (T& value : values) value = static_cast<T>(engine() % 2001) / 2000 - T{0.5};
  return values;
}

/// A file that lasts as long as this does.
struct TemporaryFile {
  ~TemporaryFile() { std::filesystem::remove(path); }

  const std::string name = "modèle 模型 " + std::to_string(std::random_device()()) + ".safetensors";
  const std::filesystem::path path = std::filesystem::u8path(name);
};

using ModelHandle = std::unique_ptr<rnnkit_model, decltype(&rnnkit_model_free)>;
using StreamHandle = std::unique_ptr<rnnkit_stream, decltype(&rnnkit_stream_free)>;

class CInterface : public testing::Test {
 protected:
  testing::AssertionResult ok(rnnkit_status status) const {
    return status == RNNKIT_OK ? testing::AssertionSuccess()
                               : testing::AssertionFailure() << error.message;
  }

  testing::AssertionResult refused(rnnkit_status status, const std::string& message,
                                   rnnkit_status code = RNNKIT_INVALID_ARGUMENT) const {
    if (status == code && std::strstr(error.message, message.c_str()))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "status " << status << ": " << error.message;
  }

  /// Hands a C++ model to C, through a file.
  template <class T>
  ModelHandle to_c(const Config& config, const std::vector<T>& params) {
    const TemporaryFile file;
    EXPECT_STREQ(save_model<T>(file.path, config, params).message(), "");
    rnnkit_model* model = nullptr;
    EXPECT_TRUE(ok(rnnkit_model_load(file.name.c_str(), kScalar<T>, nullptr, &model, &error)));
    return {model, rnnkit_model_free};
  }

  rnnkit_error error = {};
};

}  // namespace rnnkit::test
