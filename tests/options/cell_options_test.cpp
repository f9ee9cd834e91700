// Each option of the cells by itself. combinations_test.cpp mixes them.
#include <algorithm>
#include <cmath>
#include <vector>

#include <gmock/gmock.h>

#include "reference/network.hpp"
#include "support/kernel_test.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

using testing::Each;
using testing::IsNan;
using testing::Not;

constexpr Shape kOneLayer{3, 2, 5, 19, 1, Direction::kBidirectional};

using CellOptions = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(CellOptions);

TEST_P(CellOptions, EachMatchesTheReference) {
  for (const Case& problem :
       with_each_option(make_case(cell(), {3, 7, 5, 19, 2, Direction::kBidirectional}))) {
    EXPECT_TRUE(matches_reference_in_every_pass(example_for(problem), options()));
  }
}

TEST_P(CellOptions, EachActivationMatchesTheReferenceInEachPlace) {
  for (const Case& problem : with_each_activation(make_case(cell(), kOneLayer))) {
    EXPECT_TRUE(matches_reference_in_every_pass(example_for(problem), options()));
  }
}

// The first step's sums are all NaN, so only a function that drops NaN could hide it.
TEST_P(CellOptions, NanPassesEachActivationAndClipAndStaysInItsSequence) {
  for (const Activation& activation : kActivations) {
    for (const bool clipped : {false, true}) {
      Case problem = make_case(cell(), {1, 2, 1, 19});
      std::fill_n(problem.config.activations[0], activation_places(cell()), activation);
      if (clipped) problem.config.gate_clip = 0.5;
      if (clipped && cell() == Cell::kLstm) {
        problem.config.cell_clip_min = -0.25;
        problem.config.cell_clip_max = 0.25;
      }
      Example example = make_example(problem, options().target.scalar);
      example.data[kX][0] = kNan;
      for (const Pass pass : kForwardPasses) {
        const Results results = run(example, options().with(pass));
        for (const Output output : kForwardOutputs) {
          if (example.expected[output].empty()) continue;
          EXPECT_THAT(slice(results[output], 1, 2, {0, 1}), Each(IsNan())) << problem;
          EXPECT_THAT(slice(results[output], 1, 2, {1, 1}), Each(Not(IsNan()))) << problem;
        }
      }
    }
  }
}

// With NaN in c alone the gates are numbers, so it is the cell clip and h that must keep it.
TEST(LstmOptions, NanInTheCellStatePassesItsClipAndEachActivation) {
  for (const Activation& activation : kActivations) {
    Case problem = make_case(Cell::kLstm, {1, 1, 1, 19});
    problem.config.activations[0][2] = activation;
    problem.config.cell_clip_max = 0.25;
    Example example = make_example(problem, Scalar::kFloat);
    std::fill(example.data[kCx].begin(), example.data[kCx].end(), kNan);
    for (const Target& target : targets_under_test()) {
      EXPECT_THAT(run(example, {target})[kY], Each(IsNan())) << problem << ", " << target;
    }
  }
}

TEST(LstmOptions, CoupledGatesNeverReadTheForgetBlockAndGiveItNoGradient) {
  Case problem = make_case(Cell::kLstm, kSmallStack);
  problem.config.coupled_gates = problem.config.peephole = true;
  for (const Target& target : targets_under_test()) {
    Example example = with_unused_gate(make_example(problem, target.scalar), kNan);
    EXPECT_TRUE(matches_reference_in_every_pass(example, {target}));
    example.data[kParams] = run(example, {target})[kDparams];
    EXPECT_EQ(example.data[kParams], with_unused_gate(example, 0).data[kParams]) << target;
  }
}

TEST(LstmOptions, ProjectionsOfEveryWidthMatchTheReference) {
  for (const Index width : {1, 7, 8, 9, 15, 16, 17, 19, 31, 33, 48, 65}) {
    Case problem = make_case(Cell::kLstm, {3, 1 + width % 7, 5, 19, 2, Direction::kBidirectional});
    problem.config.projection_size = width;
    const Example example = well_conditioned_example(problem, Scalar::kFloat);
    for (const Target& target : targets_under_test()) {
      EXPECT_TRUE(matches_reference_in_every_pass(example, {target}));
    }
  }
}

// One unit with a weight of one puts out f(x), and dx is its derivative.
TEST(Activations, StayAccurateAtHugeArguments) {
  Example example;
  example.data[kParams] = {1, 0, 0, 0};
  for (const double size : {0x1p-10, 9.0, 17.0, 37.0, 80.0, 89.0, 104.0, 710.0, 0x1p40, 0x1p126}) {
    example.data[kX].insert(example.data[kX].end(), {size, -size});
  }
  const std::size_t count = example.data[kX].size();
  example.data[kDy].assign(count, 1);
  example.problem = make_case(Cell::kRnnTanh, {1, static_cast<Index>(count), 1, 1});
  for (const Activation& activation : kActivations) {
    example.problem.config.activations[0][0] = activation;
    const Results expected = reference::evaluate(example.problem, example.data);
    for (const Target& target : targets_under_test()) {
      const Results actual = run(example, {target});
      for (const Output output : {kY, kDx}) {
        for (std::size_t n = 0; n < count; ++n) {
          const double wanted = expected[output][n];
          EXPECT_NEAR(actual[output][n], wanted,
                      tolerance(target.scalar).output * std::max(1.0, std::abs(wanted)))
              << name(output) << " at " << example.data[kX][n] << " of " << example.problem << ", "
              << target;
        }
      }
    }
  }
}

}  // namespace
}  // namespace rnnkit::test
