// Lengths, layouts, strides of zero and resets. The runner puts NaN in the padding of x and dy and
// in every gap, sets the resets in the padding, and checks that gaps and padding end as they
// should.
#include <algorithm>
#include <functional>
#include <vector>

#include "support/kernel_test.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

class Batches : public KernelTest {
 protected:
  static Case ragged(Index steps, const std::vector<std::int32_t>& lengths,
                     Direction direction = Direction::kBidirectional, Index layers = 2) {
    Case problem =
        make_case(cell(), {steps, static_cast<Index>(lengths.size()), 5, 11, layers, direction});
    problem.lengths = lengths;
    return problem;
  }

  static void expect_correct_in_every_layout(Case problem) {
    for (const Layout layout : kLayouts) {
      problem.batch.layout = layout;
      if (layout == Layout::kPacked) {
        std::sort(problem.lengths.begin(), problem.lengths.end(), std::greater());
      }
      const Example example = example_for(problem);
      EXPECT_TRUE(matches_reference_in_every_pass(example, options()));
      EXPECT_TRUE(matches_reference(example, options().with_gradients(GradReq::kAddTo)));
    }
  }
};

RNNKIT_RUN_ON_EVERY_KERNEL(Batches);

TEST_P(Batches, TakeLengthsInAnyOrderAndNeedNoFullSequence) {
  for (const Direction direction : kDirections) {
    expect_correct_in_every_layout(ragged(5, {2, 5, 1, 3}, direction));
    expect_correct_in_every_layout(ragged(5, {3, 2}, direction));
  }
}

TEST_P(Batches, PassTheStateOfAnEmptySequenceThrough) {
  for (const Case& problem : {ragged(2, {2, 0, 1}), ragged(2, {0, 0}), ragged(0, {0, 0})}) {
    expect_correct_in_every_layout(problem);
    const Example example = example_for(problem);
    const Results results = run(example, options());
    const auto second = [&](const Values& state) {
      return sequences_of(problem, kHx, state, {1, 1});
    };
    for (const auto& [output, input] :
         {std::pair{kHy, kHx}, {kDhx, kDhy}, {kCy, kCx}, {kDcx, kDcy}}) {
      if (example.expected[output].empty()) continue;
      EXPECT_TRUE(same_bits(second(results[output]), second(example.data[input]))) << name(output);
    }
  }
}

template <class T>
Results run_on_the_first_rows(const Example& example, const Options& options) {
  Call<T> call(example, options);
  Arguments<T> arguments = call.prepare(Entry::kTraining);
  arguments.inputs = {{call.data(kX), 0, 0}, {call.data(kHx), 0, 0}, {call.data(kCx), 0, 0}};
  arguments.output_grads = {
      {call.data(kDy), 0, 0}, {call.data(kDhy), 0, 0}, {call.data(kDcy), 0, 0}};
  EXPECT_TRUE(invoke(Entry::kTraining, arguments).ok());
  arguments.workspace = call.prepare(Entry::kBackward).workspace;
  EXPECT_TRUE(invoke(Entry::kBackward, arguments).ok());
  return call.results();
}

TEST_P(Batches, RepeatOneRowWhereTheStridesAreZero) {
  const Example example = example_of(kSmallStack);
  Example repeated = example;
  for (const Input input : kInputs) {
    if (input == kParams) continue;
    const auto width = static_cast<std::size_t>(example.problem.width(input));
    Values& values = repeated.data[input];
    for (std::size_t index = width; index < values.size(); ++index)
      values[index] = values[index - width];
  }
  const auto broadcast = options().target.scalar == Scalar::kFloat ? run_on_the_first_rows<float>
                                                                   : run_on_the_first_rows<double>;
  EXPECT_TRUE(same_bits(broadcast(example, options()), run(repeated, options())));
}

TEST_P(Batches, ResetAtEachStepInEachDirection) {
  for (const Direction direction : kDirections) {
    // Sequence t resets at step t; the next at every step, and the last never.
    Case problem = ragged(4, {4, 4, 3, 4, 4, 2}, direction);
    problem.resets = {1, 0, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 1, 1, 0};
    expect_correct_in_every_layout(problem);
    problem.lengths.clear();
    expect_correct_in_every_layout(problem);
  }
}

TEST_P(Batches, KeepNanFromCrossingAReset) {
  Case problem = make_case(cell(), {3, 1, 1, 11, 2, Direction::kBidirectional});
  problem.resets = {0, 1, 1};
  Example example = example_for(problem);
  const Results clean = run(example, options());
  for (const Input input : {kX, kDy}) {
    example.data[input].front() = example.data[input].back() = kNan;
  }
  const Results spoiled = run(example, options());
  for (const Output output : {kY, kDx}) {
    EXPECT_TRUE(same_bits(slice(spoiled[output], 1, 3, {1, 1}), slice(clean[output], 1, 3, {1, 1})))
        << name(output);
  }
}

TEST_P(Batches, MayBeRaggedAndResetOverSeveralSegments) {
  Dice dice(1);
  for (const Direction direction : kDirections) {
    Case problem = make_case(cell(), {70, 64, 3, 4, 2, direction});
    problem.batch.layout = kLayouts[static_cast<std::size_t>(direction)];
    draw_lengths(problem, dice);
    draw_resets(problem, dice);
    EXPECT_TRUE(
        matches_reference_in_every_pass(make_example(problem, options().target.scalar), options()));
  }
}

TEST_P(Batches, InReverseAloneAreTheReverseHalfOfBothDirections) {
  const Example both = example_for(ragged(5, {2, 5, 1, 3}, Direction::kBidirectional, 1));
  const auto reverse_half = [&](Input like, const Values& values) {
    if (like != kParams) {
      const Index rows =
          like == kDy ? both.problem.batch.seq_length * both.problem.batch.batch_size : 1;
      return slice(values, rows, 2, {1, 1});
    }
    Values half;
    for (const Tensor& tensor : both.problem.tensors()) {
      const auto first = values.begin() + tensor.block.offset;
      if (tensor.layer_direction == 1) half.insert(half.end(), first, first + tensor.size());
    }
    return half;
  };
  Example reverse = both;
  reverse.problem.config.direction = Direction::kReverse;
  for (const Input input : kInputs) {
    if (input != kX) reverse.data[input] = reverse_half(input, both.data[input]);
  }
  const Results together = run(both, options());
  const Results alone = run(reverse, options());
  for (const Output output : kOutputs) {
    if (output == kDx) continue;
    EXPECT_TRUE(same_bits(alone[output], reverse_half(counterpart(output), together[output])))
        << name(output);
  }
}

}  // namespace
}  // namespace rnnkit::test
