// The promises that results are the same to the last bit. Those about threads are in
// threads_test.cpp.
#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

/// Keeps `range` of the sequences in a tensor that has the shape of `like`.
Values sequences_of(const Case& problem, Input like, const Values& values, Range range) {
  const bool has_steps = like == kX || like == kDy;
  const Index outer =
      has_steps ? problem.batch.seq_length : problem.config.num_layers * problem.directions();
  return slice(values, outer, problem.batch.batch_size, range);
}

void expect_same_without_the_others(const Example& whole, const Options& options,
                                    const Results& together, Range range) {
  Example part = whole;
  part.problem.batch.batch_size = range.count;
  for (const Input input : kInputs) {
    if (input == kParams) continue;
    part.data[input] = sequences_of(whole.problem, input, whole.data[input], range);
  }
  const Results apart = run(part, options);
  for (const Output output : kOutputs) {
    if (output == kDparams) continue;
    EXPECT_TRUE(same_bits(
        apart[output], sequences_of(whole.problem, counterpart(output), together[output], range)))
        << name(output) << " of " << range.count << " sequences from " << range.first << " of "
        << whole.problem;
  }
}

/// Runs the example in calls of the given lengths, each starting from the last one's state.
Results run_in_pieces(const Example& whole, const Options& options,
                      const std::vector<Index>& lengths) {
  Example piece = whole;
  Results joined;
  Index first = 0;
  for (const Index length : lengths) {
    piece.problem.batch.seq_length = length;
    piece.data[kX] = slice(whole.data[kX], 1, whole.problem.batch.seq_length, {first, length});
    const Results results = run(piece, options);
    joined[kY].insert(joined[kY].end(), results[kY].begin(), results[kY].end());
    piece.data[kHx] = joined[kHy] = results[kHy];
    if (whole.problem.config.cell == Cell::kLstm) piece.data[kCx] = joined[kCy] = results[kCy];
    first += length;
  }
  return joined;
}

using SameBits = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(SameBits);

TEST_P(SameBits, InInferencePrepackedInferenceAndTraining) {
  for (const Direction direction : kDirections) {
    for (const Shape& shape : {Shape{1, 1, 7, 24, 1, direction},
                               {6, 1, 9, 70, 2, direction},
                               {2, 7, 530, 140, 1, direction},
                               {70, 31, 3, 5, 3, direction}}) {
      const Example example = example_of(shape);
      const Results inference = run(example, options().with(Pass::kInference));
      for (const Pass pass : {Pass::kPrepacked, Pass::kForwardTraining}) {
        EXPECT_TRUE(same_bits(run(example, options().with(pass)), inference))
            << example.problem << ", " << name(pass);
      }
    }
  }
}

TEST_P(SameBits, ForASequenceWhateverTheRestOfItsBatch) {
  for (const Shape& shape : {Shape{35, 13, 5, 19, 2, Direction::kBidirectional},
                             {2, 13, 530, 140, 1, Direction::kReverse}}) {
    const Example example = example_of(shape);
    const Results together = run(example, options());
    for (const Range range : {Range{0, 1}, {12, 1}, {5, 2}, {1, 3}, {9, 4}, {3, 5}, {2, 7}}) {
      expect_same_without_the_others(example, options(), together, range);
    }
  }
}

TEST_P(SameBits, ForOneLongCallAndManyShortOnes) {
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

}  // namespace
}  // namespace rnnkit::test
