// The long form's random configurations, and its main(), which reads how many to run.
#include <cstdint>
#include <iostream>

#include <gtest/gtest.h>
#include <CLI/CLI.hpp>

#include "long/features.hpp"
#include "support/properties.hpp"
#include "support/random_cases.hpp"
#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

/// The seeds are cut into this many tests, for GoogleTest to deal to its shards.
constexpr unsigned kParts = 100;

unsigned first_seed = 0;
unsigned seed_count = 100'000;

/// Most cases are small, where options meet most cheaply. Some span several panels or chunks.
Shape draw_largest_shape(Dice& dice) {
  if (dice.one_in(100)) return {70, 45, 4, 5, 3};
  if (dice.one_in(50)) return {3, 7, 40, 75, 2};
  return dice.one_in(5) ? Shape{6, 9, 12, 20, 3} : Shape{4, 7, 5, 10, 2};
}

/// Calls check(seed) for one part's seeds.
void check_part(unsigned part, void (*check)(unsigned)) {
  const auto start_of = [](unsigned number) {
    return first_seed + static_cast<unsigned>(std::uint64_t{seed_count} * number / kParts);
  };
  const unsigned first = start_of(part), end = start_of(part + 1);
  for (unsigned seed = first; seed != end; ++seed) {
    check(seed);
    ASSERT_FALSE(testing::Test::HasFailure())
        << "Repeat it with --first-seed " << seed << " --count 1 --gtest_filter='Random*'";
  }
  if (first != end) std::cout << "Passed seeds " << first << " to " << end - 1 << std::endl;
}

void check_configuration(unsigned seed) {
  // Apart from the dice that draw the case and its options from the same seed.
  Dice dice(std::uint64_t{seed} << 32 | 1);
  const Target target = dice.pick(targets_under_test());
  const Cell cell = dice.pick(kCells);
  const Example example = random_example(cell, draw_largest_shape(dice), target.scalar, seed);
  expect_properties(example, target, seed);
  expect_random_fault_refused(example, seed);
}

using RandomConfigurations = testing::TestWithParam<unsigned>;
INSTANTIATE_TEST_SUITE_P(, RandomConfigurations, testing::Range(0U, kParts));
TEST_P(RandomConfigurations, KeepTheContract) { check_part(GetParam(), check_configuration); }

using RandomFeatures = testing::TestWithParam<unsigned>;
INSTANTIATE_TEST_SUITE_P(, RandomFeatures, testing::Range(0U, kParts));
TEST_P(RandomFeatures, AgreeWithTheReference) {
  check_part(GetParam(), dual::expect_random_features_work);
}

int run_tests(int argc, char** argv) {
  CLI::App app("The long form of rnnkit's tests. GoogleTest's flags work too.");
  app.add_option("--count", seed_count, "Random configurations to run")->capture_default_str();
  app.add_option("--first-seed", first_seed, "The seed of the first")->capture_default_str();
  testing::InitGoogleTest(&argc, argv);
  CLI11_PARSE(app, argc, argv);
  return RUN_ALL_TESTS();
}

}  // namespace
}  // namespace rnnkit::test

// NOLINTNEXTLINE(bugprone-exception-escape): only a faulty option's definition would throw.
int main(int argc, char** argv) { return rnnkit::test::run_tests(argc, argv); }
