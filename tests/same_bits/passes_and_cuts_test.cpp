// No bit depends on the forward pass, on the rest of the batch or on a cut in time.
#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

using SameBits = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(SameBits);

TEST_P(SameBits, ComeFromInferencePrepackedInferenceAndTraining) {
  for (const Direction direction : kDirections) {
    for (const Shape& shape : {Shape{1, 1, 7, 24, 1, direction},
                               {6, 1, 9, 70, 2, direction},
                               {2, 7, 530, 140, 1, direction},
                               {70, 31, 3, 5, 3, direction}}) {
      expect_same_in_every_forward_pass(example_of(shape), options());
    }
  }
}

// Inference takes them, and training does not.
TEST_P(SameBits, ComeFromTheFusedKernelOfEverySize) {
  for (Index units = 3; units < 100; units += 8)
    expect_same_in_every_forward_pass(data_for(make_case(cell(), {5, 1, 3, units, 2})), options());
}

TEST_P(SameBits, ComeFromASequenceWhateverTheRestOfItsBatch) {
  for (const Shape& shape : {Shape{35, 13, 5, 19, 2, Direction::kBidirectional},
                             {2, 13, 530, 140, 1, Direction::kReverse}}) {
    const Example example = example_of(shape);
    const Results together = run(example, options());
    for (const Range range : {Range{0, 1}, {12, 1}, {5, 2}, {1, 3}, {9, 4}, {3, 5}, {2, 7}}) {
      expect_same_without_the_others(example, options(), together, range);
    }
  }
}

TEST_P(SameBits, ComeFromOneLongCallAndManyShortOnes) {
  for (const Index sequences : {1, 16}) {
    const Example example = example_of({140, sequences, 5, 19, 2});
    for (const Pass pass : kForwardPasses) {
      const Options forward = options().with(pass);
      EXPECT_TRUE(same_bits(run_in_pieces(example, forward, {1, 1, 2, 0, 3, 31, 101, 1}),
                            run(example, forward)))
          << example.problem << ", " << name(pass);
    }
  }
}

TEST_P(SameBits, ComeFromASequenceInARaggedBatchAndAloneWithoutPadding) {
  Case problem = make_case(cell(), {5, 4, 5, 19, 2, Direction::kBidirectional});
  problem.lengths = {2, 5, 1, 3};
  const Example whole = example_for(problem);
  const Results together = run(whole, options());
  Index sequence = 0;
  for (const Index length : problem.lengths) {
    const auto own = [&](Input like, const Values& values) {
      const Values padded = sequences_of(problem, like, values, {sequence, 1});
      return like == kX || like == kDy ? slice(padded, 1, problem.slabs(like), {0, length})
                                       : padded;
    };
    Example single = whole;
    single.problem = {problem.config, {length, 1}};
    for (const Input input : {kX, kHx, kCx, kDy, kDhy, kDcy})
      single.data[input] = own(input, whole.data[input]);
    const Results alone = run(single, options());
    for (const Output output : {kY, kHy, kCy, kDx, kDhx, kDcx}) {
      EXPECT_TRUE(same_bits(alone[output], own(counterpart(output), together[output])))
          << name(output) << " of sequence " << sequence;
    }
    ++sequence;
  }
}

}  // namespace
}  // namespace rnnkit::test
