// Reading the safetensors format: its number types, and files that are damaged or of another kind.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <Eigen/Core>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "model_file.hpp"

namespace rnnkit {
namespace {

using testing::ElementsAre;

TEST_F(ModelFile, EveryHalfWidensExactly) {
  std::vector<std::uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), std::uint16_t{0});
  for (const std::string dtype : {"F16", "BF16"}) {
    write_tensor(dtype, halves);
    FileTensor<float> tensor;
    ASSERT_THAT(load_tensor(path, "t", tensor), Succeeds());
    for (const std::uint16_t bits : halves) {
      const float expected = dtype == "F16" ? float(Eigen::numext::bit_cast<Eigen::half>(bits))
                                            : float(Eigen::numext::bit_cast<Eigen::bfloat16>(bits));
      const float found = tensor.values[bits];
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(found) : found == expected) << dtype << bits;
      ASSERT_EQ(std::signbit(found), bits >> 15 == 1);
    }
  }
}

TEST_F(ModelFile, DoublesRoundToFloatUnlessTheyOverflow) {
  FileTensor<float> tensor;
  write_tensor<double>("F64", {0.1, -HUGE_VAL});
  ASSERT_THAT(load_tensor(path, "t", tensor), Succeeds());
  write_tensor<double>("F64", {1, 1e39});
  EXPECT_STREQ(load_tensor(path, "t", tensor).message(), "t holds 1e+39, too large for float");
  EXPECT_THAT(tensor.values, ElementsAre(0.1F, -HUGE_VALF));
}

TEST_F(ModelFile, OtherKindsOfFileAreNamed) {
  expect_refusal("No such file");
  fs::create_directory(path);
  expect_refusal("Is a directory");
  for (const auto& [start, cause] : {std::pair{"", "it is empty"},
                                     {"PK\3\4archive/data.pkl", "zip archive, as from torch.save"},
                                     {"\x80\2\x8A\nl\xFC\x9C", "pickle"},
                                     {"\x08\x07\x12\x07pytorch", "ONNX"},
                                     {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
                                     {"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F{}", "at most 100000000"}}) {
    write(start);
    expect_refusal(cause);
  }
}

TEST_F(ModelFile, InconsistentHeadersAreRefused) {
  const auto entry = [](const std::string& name, const std::string& shape, const char* offsets) {
    return '"' + name + R"(":{"data_offsets":)" + offsets + R"(,"dtype":"F32","shape":)" + shape +
           '}';
  };
  const std::string first = entry("a", "[1]", "[0,4]") + ',';
  std::string many_axes = "[1";
  for (int axis = 0; axis < 64; ++axis) many_axes += ",1";
  for (const auto& [entries, cause] : std::vector<std::pair<std::string, std::string>>{
           {first, "not valid JSON"},
           {first + entry("a", "[1]", "[4,8]"), "a key twice, at 'a'"},
           {first + entry("b", "[2]", "[0,8]"), "b overlaps"},
           {entry("a", "[1]", "[4,8]"), "gap before a"},
           {entry("a", "[1]", "[0,4]"), "4 bytes follow"},
           {entry("a", "[1]", "[0]"), "lacks a dtype, a shape or two data_offsets"},
           {entry("a", "[1]", "[4,0]"), "a ends before it begins"},
           {entry("a", "[-2]", "[0,8]"), "negative"},
           {entry("a", "[4611686018427387906]", "[0,8]"), "a has the wrong length"},
           {entry("a", "[18446744073709551615]", "[0,8]"), "huge number"},
           {entry("a", "[1000000000000]", "[0,4000000000000]"), "cut off before the end of a"},
           {entry("a", many_axes + ']', "[0,4]"), "too many axes"},
           {entry("a", std::string(1000000, '['), "[0,8]"), "unexpected array"},
           {R"("a":{"b":{"c":{}}})", "unexpected object"},
           {R"("__metadata__":{"epoch":3})", "unexpected number, at '__metadata__'"}}) {
    write(framed('{' + entries + '}', std::string(8, '\0')));
    expect_refusal(cause);
  }
}

TEST_F(ModelFile, EveryTruncationIsRefused) {
  const std::string whole = contents(fixture);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    write(whole.substr(0, size));
    expect_refusal(size > 8 ? "cut off" : "not a safetensors file");
  }
}

TEST_F(ModelFile, MutatedHeadersLoadWholeOrNotAtAll) {
  write_state_dict(torch_shapes({Cell::kGru, 2, 3, 2}, "rnn."));
  const std::string letters = "0123456789012345678901234567890123456789{}[],:\"._-e\\\xFF";
  std::mt19937 random;
  int loaded = 0;
  for (const std::string& original : {contents(fixture), contents(path)}) {
    const std::size_t header_end = original.find("}}") + 2;
    for (int round = 0; round < 1500; ++round) {
      std::string bytes = original;
      for (int edit = 0; edit <= round % 3; ++edit)
        bytes[random() % header_end] = letters[random() % letters.size()];
      write(bytes);
      Config config;
      std::vector<float> flat;
      const Status status = load_model(path, config, flat);
      ASSERT_EQ(status.ok(), config.cell != Cell::kUnset) << round;
      ASSERT_EQ(flat.size(), param_count(config)) << round;
      ASSERT_LE(flat.size() * sizeof(float), bytes.size()) << round;
      loaded += status.ok() ? 1 : 0;
    }
  }
  EXPECT_GT(loaded, 0);
}

}  // namespace
}  // namespace rnnkit
