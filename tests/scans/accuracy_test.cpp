// The scans against the reference loops and against finite differences.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "scans/reference.hpp"
#include "scans/run.hpp"

namespace rnnkit::test::scans {
namespace {

std::uint64_t seeds() {
  const char* const count = std::getenv("RNNKIT_SCAN_SEEDS");
  return count ? std::strtoull(count, nullptr, 10) : 240;
}

/// Within 1e-5 of the loop in double, or twice the error of the loop in float; and double to match.
void expect_accurate(const Problem& problem, const Options& options = {}) {
  SCOPED_TRACE(describe(problem));
  const Results exact = reference<double>(problem);
  const Results floats = run<float>(problem, options), doubles = run<double>(problem, options);
  ASSERT_EQ(floats.size(), exact.size());
  Results rounded;  // Slow, and seldom needed.
  for (const auto& [name, expected] : exact) {
    const double in_float = relative_error(floats.at(name), expected);
    const double in_double = relative_error(doubles.at(name), expected);
    if (in_float <= 1e-5 && in_double <= 1e-12) continue;
    if (rounded.empty()) rounded = reference<float>(problem);
    const double bound = std::max(1e-5, 2 * relative_error(rounded.at(name), expected));
    EXPECT_LE(in_float, bound) << name;
    EXPECT_LE(in_double, 1e-7 * bound) << name;
  }
}

Problem drawn(const Layer& layer, Index steps, Index sequences = 2) {
  Problem problem = {layer, steps, sequences};
  Dice dice(7);
  draw_values(problem, dice);
  return problem;
}

/// Sets each value of an input to one of some.
void scatter(Problem& problem, const char* name, const List<double>& choices) {
  Dice dice(1);
  for (double& value : problem.inputs.at(name).values)
    value = static_cast<float>(dice.pick(choices));
}

List<MatrixState> every_matrix_state(Index heads, Index keys, Index values) {
  List<MatrixState> layers;
  for (const Decay decay : {Decay::kPerHead, Decay::kPerKey}) {
    for (const Correction correction :
         {Correction::kNone, Correction::kDelta, Correction::kRankOne})
      layers.push_back({heads, keys, values, decay, correction, 1, 0.5, true});
  }
  return layers;
}

TEST(Scans, RandomProblemsMatchTheReference) {
  for (std::uint64_t seed = 0; seed < seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Isa isa = seed % 5 == 0 ? Isa::kPortable : Isa::kBest;
    expect_accurate(random_problem(seed), {seed % 3 == 0 ? 0 : seed, {nullptr, 0, isa}});
  }
}

TEST(Scans, GradientsMatchFiniteDifferences) {
  constexpr double kStep = 1e-6;
  for (std::uint64_t seed = 0; seed < seeds() / 6 && !HasFailure(); ++seed) {
    const Problem problem = random_problem(seed);
    SCOPED_TRACE(describe(problem));
    const Results results = run<double>(problem);
    Dice dice(seed);
    for (const auto& [name, input] : problem.inputs) {
      Problem above = problem, below = problem;
      double expected = 0, norm = 0;
      for (std::size_t at = 0; at < input.values.size(); ++at) {
        const double direction = dice.within(1),
                     term = direction * results.at("d" + name).values[at];
        above.inputs[name].values[at] += kStep * direction;
        below.inputs[name].values[at] -= kStep * direction;
        expected += term;
        norm += term * term;
      }
      const Results high = run<double>(above, {0, {}, false}),
                    low = run<double>(below, {0, {}, false});
      double change = 0;
      for (const auto& [output, weights] : problem.output_grads) {
        const char* const result = output == "y" ? "y" : "final";
        for (std::size_t at = 0; at < weights.values.size(); ++at)
          change += weights.values[at] * (high.at(result).values[at] - low.at(result).values[at]);
      }
      EXPECT_NEAR(change / (2 * kStep), expected, 1e-6 * (std::sqrt(norm) + 0.1)) << name;
    }
  }
}

TEST(Scans, WideStatesCrossSeveralCheckpoints) {
  expect_accurate(drawn(MatrixState{4, 64, 32, Decay::kPerHead, Correction::kNone, 1}, 100, 1));
  expect_accurate(
      drawn(MatrixState{1, 128, 80, Decay::kPerKey, Correction::kDelta, 0, 1, true}, 70, 1));
  expect_accurate(drawn(MatrixState{12, 96, 16, Decay::kPerHead, Correction::kDelta, 1}, 170, 1));
  expect_accurate(drawn(SelectiveScan{70, 150, 1, true}, 70, 1));
}

TEST(Scans, DecaysMayBeZeroOrOne) {
  constexpr double kZero = -std::numeric_limits<double>::infinity();
  for (const MatrixState& layer : every_matrix_state(2, 9, 5)) {
    for (const List<double>& logs :
         {List<double>{kZero}, {0.0}, {kZero, 0, 0, -1e4, -1e-7}, {-7.0, -12}}) {
      Problem problem = drawn(layer, 70);
      scatter(problem, "log_decay", logs);
      expect_accurate(problem);
    }
  }
  Problem problem = drawn(SelectiveScan{20, 4, 1, true}, 70);
  scatter(problem, "a", {0, -1e30, -1});
  expect_accurate(problem);
}

TEST(Scans, ADecayOfOneKeepsTheStateExactly) {
  Problem problem = drawn(MatrixState{2, 9, 5, Decay::kPerKey}, 1000);
  scatter(problem, "log_decay", {0});
  scatter(problem, "beta", {0});
  EXPECT_EQ(run<float>(problem).at("final").values, problem.inputs["state"].values);
}

TEST(Scans, StepSizesMayBeTinyOrHuge) {
  for (const bool softplus : {false, true}) {
    for (List<double> steps : {List<double>{1e-6}, {1e3}, {1e-6, 1e-3, 1, 30, 1e3}}) {
      for (double& step : steps) step = softplus && step < 40 ? std::log(std::expm1(step)) : step;
      Problem problem = drawn(SelectiveScan{20, 5, 2, softplus}, 90);
      problem.inputs.erase("dt_bias");
      scatter(problem, "dt", steps);
      expect_accurate(problem);
    }
  }
}

TEST(Scans, KeysMayBeZeroAndBetaTwo) {
  for (const MatrixState& layer : every_matrix_state(2, 9, 5)) {
    Problem problem = drawn(layer, 70);
    scatter(problem, "beta", {2, 2, 0, 1});
    for (const char* name : {"q", "k"})
      std::fill_n(problem.inputs[name].values.begin() + 90, 200, 0);
    expect_accurate(problem);
  }
}

TEST(Scans, SaturatedActivationsStayFinite) {
  Problem gated = drawn(SelectiveScan{20, 3, 1, true}, 9);
  scatter(gated, "z", {-1e4, -90, -20, 0, 20, 1e4});
  scatter(gated, "dt", {-1e4, -90, -20, 0, 20});
  expect_accurate(gated);
  Problem conv = drawn(CausalConv{20, 4, true}, 9);
  scatter(conv, "bias", {-1e4, -90, -20, 0, 20, 1e4});
  expect_accurate(conv);
}

TEST(Scans, LongSequencesDoNotDrift) {
  constexpr Index kSteps = 100000;
  for (const Correction correction : {Correction::kNone, Correction::kDelta}) {
    Problem problem =
        drawn(MatrixState{1, 3, 2, Decay::kPerHead, correction, 0, 1, true}, kSteps, 1);
    scatter(problem, "log_decay", {0, -1e-6, -1e-4});
    expect_accurate(problem);
  }
  Problem slow = drawn(SelectiveScan{2, 3}, kSteps, 1);
  slow.inputs.erase("dt_bias");
  scatter(slow, "dt", {1e-6, 1e-4, 1e-3});
  expect_accurate(slow);
  expect_accurate(drawn(CausalConv{3, 4, true}, kSteps, 1));
}

}  // namespace
}  // namespace rnnkit::test::scans
