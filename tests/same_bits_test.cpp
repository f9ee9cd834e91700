// The promises that results are the same to the last bit. Those about threads are in
// threads_test.cpp.
#include "support/kernel_test.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

/// Keeps `range` of the sequences in a tensor that has the shape of `like`.
Values sequences_of(const Case& problem, Input like, const Values& values, Range range) {
  return slice(values, problem.slabs(like), problem.batch.batch_size, range);
}

void expect_same_without_the_others(const Example& whole, const Options& options,
                                    const Results& together, Range range) {
  Example part = whole;
  part.problem.batch.batch_size = range.count;
  part.problem.batch.dropout.first_sequence += range.first;
  if (!whole.problem.lengths.empty()) {
    const auto first = whole.problem.lengths.begin() + range.first;
    part.problem.lengths.assign(first, first + range.count);
  }
  if (!whole.problem.resets.empty()) {
    const Values all(whole.problem.resets.begin(), whole.problem.resets.end());
    const Values flags = sequences_of(whole.problem, kX, all, range);
    part.problem.resets.assign(flags.begin(), flags.end());
  }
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

void expect_same_in_every_forward_pass(const Example& example, const Options& options) {
  const Results inference = run(example, options.with(Pass::kInference));
  for (const Pass pass : {Pass::kPrepacked, Pass::kForwardTraining}) {
    EXPECT_TRUE(same_bits(run(example, options.with(pass)), inference))
        << example.problem << ", " << name(pass);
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
    piece.problem.batch.dropout.first_step = first;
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
      expect_same_in_every_forward_pass(example_of(shape), options());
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

TEST_P(SameBits, ForOneLongCallAndManyShortOnesUnderDropout) {
  Case problem = make_case(cell(), {9, 3, 5, 19, 3});
  problem.batch.dropout = {0.25, 7};
  const Example example = example_for(problem);
  const Options training = options().with(Pass::kForwardTraining);
  EXPECT_TRUE(same_bits(run_in_pieces(example, training, {1, 5, 3}), run(example, training)));
}

TEST_P(SameBits, ForEachSequenceOfARaggedBatchAndItselfAloneWithoutPadding) {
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

TEST_P(SameBits, ForASequenceAndInEveryPassWithAnyOptions) {
  Dice dice(1);
  for (unsigned seed = 0; seed < 16; ++seed) {
    Example example = random_example(cell(), {12, 14, 6, 20, 3}, options().target.scalar, seed);
    if (const Index sequences = example.problem.batch.batch_size; sequences > 0) {
      const Index first = dice.between(0, sequences - 1);
      expect_same_without_the_others(example, options(), run(example, options()),
                                     {first, dice.between(1, sequences - first)});
      example.problem.batch.dropout = {};
      expect_same_in_every_forward_pass(example, options());
    }
  }
}

}  // namespace
}  // namespace rnnkit::test
