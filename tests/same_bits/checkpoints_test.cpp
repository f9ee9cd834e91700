// A checkpoint interval changes no bit of any output or gradient.
#include <algorithm>
#include <cstdint>

#include "support/executors.hpp"
#include "support/kernel_test.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

constexpr Index kSequences = 65;
constexpr Index kChunk = chunk_steps(kSequences);
/// Three segments at an interval of 1, and two at kChunk + 1. The last one is short.
constexpr Index kSteps = 2 * kChunk + 2;

class Checkpoints : public KernelTest {
 protected:
  static Case stack(Direction direction, Index layers = 2) {
    return make_case(cell(), {kSteps, kSequences, 3, 5, layers, direction});
  }

  static void expect_same(const Case& problem, const Options& how = options()) {
    expect_same_with_checkpoints(data_for(problem), how, {1});
  }
};

RNNKIT_RUN_ON_EVERY_KERNEL(Checkpoints);

TEST_P(Checkpoints, ChangeNoBitInAnyDirectionOrDepth) {
  for (const Direction direction : kDirections) {
    for (const Index layers : {1, 3}) expect_same(stack(direction, layers));
  }
}

TEST_P(Checkpoints, ChangeNoBitAtAnyInterval) {
  expect_same_with_checkpoints(data_for(stack(Direction::kForward)), options(),
                               {kChunk, kChunk + 1, kSteps - 1, kSteps, kSteps + 1, INT64_MAX});
}

TEST_P(Checkpoints, ChangeNoBitWithOneSequenceOrMoreThanAChunkOfThem) {
  for (const Shape& shape :
       {Shape{520, 1, 3, 5, 2}, {3, 257, 3, 5, 2, Direction::kReverse}, {4, 128, 3, 35}}) {
    const Index steps = shape.seq_length;
    expect_same_with_checkpoints(data_for(make_case(cell(), shape)), options(), {1, steps - 1});
  }
}

TEST_P(Checkpoints, ChangeNoBitOfAnEmptyBatch) {
  for (const Direction direction : kDirections) {
    for (const Shape& shape : {Shape{0, 3, 3, 5, 2, direction},
                               {600, 0, 3, 5, 2, direction},
                               {0, 0, 3, 5, 2, direction}}) {
      expect_same_with_checkpoints(data_for(make_case(cell(), shape)), options(), {1, INT64_MAX});
    }
  }
}

TEST_P(Checkpoints, ChangeNoBitWithEachOption) {
  std::size_t turn = 0;
  for (Case problem : with_each_option(stack(Direction::kForward))) {
    problem.config.direction = kDirections[turn++ % kDirections.size()];
    expect_same(problem);
  }
}

TEST_P(Checkpoints, ChangeNoBitWithAnyLengthInAnyLayout) {
  for (const Layout layout : kLayouts) {
    // With the shorter of these, the last segments are all padding.
    for (const auto& [direction, longest] :
         {std::pair{Direction::kBidirectional, kSteps}, {Direction::kReverse, kChunk}}) {
      Case problem = stack(direction);
      problem.batch.layout = layout;
      for (Index n = 0; n < kSequences; ++n) {
        problem.lengths.push_back(static_cast<std::int32_t>(n % (longest + 1)));
      }
      if (layout == Layout::kPacked) std::sort(problem.lengths.rbegin(), problem.lengths.rend());
      expect_same(problem);
    }
  }
}

TEST_P(Checkpoints, ChangeNoBitWithAResetAtAnyStepAndSoOnEveryBoundary) {
  for (const Direction direction : kDirections) {
    Case problem = stack(direction);
    for (Index row = 0; row < kSteps * kSequences; ++row) {
      problem.resets.push_back(row / kSequences == row % kSequences % (kSteps + 1));
    }
    expect_same(problem);
  }
}

TEST_P(Checkpoints, ChangeNoBitUnderDropout) {
  for (const Direction direction : kDirections) {
    Case problem = stack(direction, 3);
    problem.batch.dropout = {0.3, 7, 11, 13};
    expect_same(problem);
  }
}

TEST_P(Checkpoints, ChangeNoBitWithFrozenLayers) {
  for (const Direction direction : {Direction::kForward, Direction::kBidirectional}) {
    const Case problem = stack(direction, 3);
    for (const Index trained : {1, 2}) {
      Options frozen = options().with_gradients(GradReq::kNull);
      for (const Tensor& tensor : problem.tensors()) {
        const bool is_trained =
            static_cast<Index>(tensor.layer_direction) / problem.directions() == trained;
        frozen.tensor_requests.push_back(is_trained ? GradReq::kAddTo : GradReq::kNull);
      }
      expect_same(problem, frozen);
    }
  }
}

TEST_P(Checkpoints, ChangeNoBitOnThreads) {
  ThreadExecutor threads(3);
  SerialExecutor serial;
  expect_same(stack(Direction::kBidirectional), options().with(eager(threads)));
  expect_same(stack(Direction::kForward), options().with(eager(serial)));
  // Here the threads share the units, and not the sequences.
  expect_same(make_case(cell(), {258, 1, 3, 35}), options().with(eager(threads)));
}

TEST_P(Checkpoints, ServeBackwardTwiceFromAMovedAndReadOnlyReserve) {
  Options twice = options();
  twice.backward_calls = 2;
  twice.relocate = true;
  twice.guard = Guard::kBack;
  expect_same(stack(Direction::kBidirectional), twice);
}

TEST_P(Checkpoints, AreIgnoredByInference) {
  const Example example = data_for(stack(Direction::kBidirectional));
  for (const Pass pass : {Pass::kInference, Pass::kPrepacked}) {
    Options unaware = options().with(pass);
    unaware.sized_for = example.problem.batch;
    expect_same_with_checkpoints(example, unaware, {1});
  }
}

}  // namespace
}  // namespace rnnkit::test
