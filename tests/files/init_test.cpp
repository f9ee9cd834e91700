#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <rnnkit/api.hpp>

namespace rnnkit {
namespace {

TEST(InitParams, IsUniformWithinTheBoundOfHiddenSize) {
  Config config{Cell::kLstm, 50, 100, 2};
  config.projection_size = 30;
  config.peephole = true;
  std::vector<float> flat(param_count(config), 1);
  ASSERT_TRUE(init_params<float>(config, flat, 7).ok());
  std::sort(flat.begin(), flat.end());
  EXPECT_GE(flat.front(), -0.1);
  EXPECT_LE(flat.back(), 0.1);
  // Kolmogorov and Smirnov's test, at a level of 0.001.
  const auto count = static_cast<double>(flat.size());
  for (std::size_t i = 0; i < flat.size(); ++i)
    ASSERT_NEAR((flat[i] + 0.1) / 0.2, static_cast<double>(i) / count, 1.95 / std::sqrt(count));
}

TEST(InitParams, ASeedAlwaysGivesTheSameValues) {
  const Config config{Cell::kRnnTanh, 1, 1};
  std::vector<float> floats(4);
  std::vector<double> doubles(4);
  ASSERT_TRUE(init_params<float>(config, floats, 1).ok());
  ASSERT_TRUE(init_params<double>(config, doubles, 1).ok());
  EXPECT_THAT(doubles, testing::ElementsAreArray(floats));
  for (double& value : doubles) value *= 0x1p24;
  EXPECT_THAT(doubles, testing::ElementsAre(15436480, 13126512, 6364166, 8363269));
  const std::vector<float> first = floats;
  ASSERT_TRUE(init_params<float>(config, floats, 2).ok());
  EXPECT_NE(floats, first);
}

TEST(InitParams, RefusesABadConfigOrCount) {
  std::vector<float> flat(3);
  EXPECT_STREQ(init_params<float>({Cell::kGru, 1, 0}, flat, 1).message(),
               "hidden_size is 0, below 1");
  EXPECT_EQ(init_params<float>({Cell::kGru, 1, 1}, flat, 1).code(), Code::kInvalidArgument);
  EXPECT_THAT(flat, testing::Each(0));
}

}  // namespace
}  // namespace rnnkit
