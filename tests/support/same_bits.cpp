#include "support/same_bits.hpp"

#include <algorithm>

#include "support/call.hpp"
#include "support/compare.hpp"
#include "support/precisions.hpp"

namespace rnnkit::test {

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

void expect_same_with_checkpoints(Example example, Options options,
                                  const std::vector<Index>& intervals) {
  options.split = false;
  const Results expected = run(example, options.with(Runtime{}));
  for (const Index interval : intervals) {
    example.problem.batch.checkpoint_interval = interval;
    EXPECT_TRUE(same_bits(run(example, options), expected)) << example.problem << ", " << options;
  }
}

void expect_same_as_on_rounded_weights(const Example& example, const Options& options) {
  const Results actual = run(example, options);
  const Results expected =
      run(with_rounded_weights(example, options.precision), options.prepacked_in(Precision::kFull));
  for (const Output output : kForwardOutputs) {
    EXPECT_TRUE(same_bits(actual[output], expected[output]))
        << name(output) << " of " << example.problem << ", " << options;
  }
}

Results run_in_pieces(const Example& whole, const Options& options,
                      const std::vector<Index>& lengths) {
  Example piece = whole;
  Results joined;
  Index first = 0;
  for (const Index length : lengths) {
    piece.problem.batch.seq_length = length;
    piece.data[kX] = slice(whole.data[kX], 1, whole.problem.batch.seq_length, {first, length});
    piece.problem.batch.dropout.first_step = whole.problem.batch.dropout.first_step + first;
    for (std::size_t n = 0; n < whole.problem.lengths.size(); ++n) {
      piece.problem.lengths[n] =
          static_cast<std::int32_t>(std::clamp<Index>(whole.problem.lengths[n] - first, 0, length));
    }
    if (!whole.problem.resets.empty()) {
      const Index sequences = whole.problem.batch.batch_size;
      const auto flags = whole.problem.resets.begin() + first * sequences;
      piece.problem.resets.assign(flags, flags + length * sequences);
    }
    const Results results = run(piece, options);
    joined[kY].insert(joined[kY].end(), results[kY].begin(), results[kY].end());
    piece.data[kHx] = joined[kHy] = results[kHy];
    if (whole.problem.config.cell == Cell::kLstm) piece.data[kCx] = joined[kCy] = results[kCy];
    first += length;
  }
  return joined;
}

}  // namespace rnnkit::test
