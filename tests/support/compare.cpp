#include "support/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "reference/network.hpp"
#include "support/call.hpp"
#include "support/dice.hpp"

namespace rnnkit::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

std::uint64_t bits(double value) {
  std::uint64_t pattern = 0;
  std::memcpy(&pattern, &value, sizeof value);
  return pattern;
}

/// Asks agrees(output) for each tensor that `results` has. There must be one.
template <class Agrees>
AssertionResult each_agrees(const Results& results, const Agrees& agrees) {
  bool compared = false;
  for (Output output = kY; output < kOutputCount; output = nth(output, 1)) {
    if (results[output].empty()) continue;
    const AssertionResult verdict = agrees(output);
    if (!verdict) return AssertionFailure() << name(output) << verdict.message();
    compared = true;
  }
  return compared ? AssertionSuccess() : AssertionFailure() << "nothing was computed";
}

Results sequences_in(const Case& problem, const Results& results, Range range) {
  Results part;
  for (const Output output : kOutputs) {
    if (output != kDparams)
      part[output] = sequences_of(problem, counterpart(output), results[output], range);
  }
  return part;
}

/// What one destination may hold after a call.
class Judge {
 public:
  Judge(const Example& example, const Options& options, Output output, const Values& actual)
      : actual_(actual),
        all_expected_(options.pass < Pass::kForwardTraining ? example.expected_of_inference()
                                                            : example.expected),
        expected_(all_expected_[output]),
        initial_(initial_contents(example, options, output)),
        bound_(options.precision == Precision::kInt8
                   ? allowed_int8_error(example)
                   : allowed_error(all_expected_, output, options.target.scalar)),
        rounding_(options.target.scalar == Scalar::kFloat ? 0x1p-24 : 0x1p-53) {}

  /// Padding must be exact. NaN is close to nothing.
  AssertionResult meets(GradReq request, const Run& run) const {
    const bool untouched = request == GradReq::kNull || expected_.empty();
    const double bound = untouched || run.is_padding ? 0 : bound_;
    const bool is_added = !untouched && request == GradReq::kAddTo;
    const auto end = static_cast<std::size_t>(run.canonical + run.count);
    for (auto index = static_cast<std::size_t>(run.canonical); index < end; ++index) {
      double wanted = !untouched ? expected_[index] : initial_ ? (*initial_)[index] : kNan;
      if (is_added) wanted += (*initial_)[index];
      const double error = std::abs(actual_[index] - wanted);
      if (error <= bound) continue;
      // In place, a gradient can be added to something far larger, and the sum must be rounded.
      if (is_added && bound > 0 && error <= 2 * rounding_ * std::abs(wanted)) continue;
      if (untouched && std::isnan(wanted) && std::isnan(actual_[index])) continue;
      return AssertionFailure() << '[' << index << "] is " << actual_[index] << ", not within "
                                << bound << " of " << wanted << " but off by "
                                << actual_[index] - wanted;
    }
    return AssertionSuccess();
  }

 private:
  const Values& actual_;
  const Results& all_expected_;
  const Values& expected_;
  const Values* initial_;
  double bound_;
  double rounding_;
};

AssertionResult as_requested(const Example& example, const Options& options, Output output,
                             const Values& actual) {
  if (actual.size() != example.problem.size(output))
    return AssertionFailure() << " has the wrong size";
  const Judge judge(example, options, output, actual);
  const std::vector<Run> runs = place(example.problem, counterpart(output), 0).runs;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    AssertionResult verdict = judge.meets(
        output == kDparams ? options.tensor_request(index) : options.requests[output], runs[index]);
    if (!verdict) return verdict;
  }
  return AssertionSuccess();
}

}  // namespace

AssertionResult matches_reference(const Example& example, const Options& options) {
  const Results results = run(example, options);
  for (const Output output : example.problem.outputs()) {
    if (!options.passes(output)) continue;
    const AssertionResult verdict = as_requested(example, options, output, results[output]);
    if (verdict) continue;
    return AssertionFailure() << example.problem << ", " << options << ": " << name(output)
                              << verdict.message();
  }
  return AssertionSuccess();
}

AssertionResult matches_reference_in_every_pass(const Example& example, const Options& options) {
  // kBackward covers kForwardTraining.
  for (const Pass pass : {Pass::kInference, Pass::kPrepacked, Pass::kBackward}) {
    AssertionResult verdict = matches_reference(example, options.with(pass));
    if (!verdict) return verdict;
  }
  return AssertionSuccess();
}

AssertionResult is_near(const Values& actual, const Values& expected, double tolerance) {
  if (actual.size() != expected.size()) return AssertionFailure() << " has the wrong size";
  const double bound = tolerance * std::max(largest_magnitude(expected), 1.0);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    if (std::abs(actual[index] - expected[index]) <= bound) continue;
    return AssertionFailure() << '[' << index << "] is " << actual[index] << ", not "
                              << expected[index];
  }
  return AssertionSuccess();
}

AssertionResult is_near(const Results& actual, const Results& expected, double tolerance) {
  return each_agrees(expected, [&](Output output) {
    return is_near(actual[output], expected[output], tolerance);
  });
}

double relative_error(const Values& actual, const Values& expected) {
  double difference = 0;
  double norm = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    difference += std::pow(actual.at(index) - expected[index], 2);
    norm += std::pow(expected[index], 2);
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

AssertionResult is_within_its_rounding(const Example& example, const Options& options) {
  // Int16 has at least 11 bits where int8 has 7.
  const double size = options.precision == Precision::kInt8 ? 1 : 1.0 / 16;
  const double step = size / 127;
  constexpr int kProbes = 2;
  constexpr double kTimesTheMovement = 4;
  const Results& expected = example.expected_of_inference();
  Case undropped = example.problem;
  undropped.batch.dropout = {};
  Dice dice(example.problem.seed);
  double movement = 0;
  for (int probe = 0; probe < kProbes; ++probe) {
    Data moved = example.data;
    for (const Input input : {kParams, kX, kHx}) {
      const double half_step = largest_magnitude(moved[input]) * step / 2;
      for (double& value : moved[input]) value += dice.within(half_step);
    }
    const Results results = reference::forward(undropped, moved).results;
    for (const Output output : kForwardOutputs) {
      for (std::size_t index = 0; index < expected[output].size(); ++index)
        movement = std::max(movement, std::abs(results[output][index] - expected[output][index]));
    }
  }
  const double bound = allowed_int8_error(example) * size + kTimesTheMovement * movement;
  const Results actual = run(example, Options{options.target}.prepacked_in(options.precision));
  for (const Output output : kForwardOutputs) {
    for (std::size_t index = 0; index < expected[output].size(); ++index) {
      if (std::abs(actual[output][index] - expected[output][index]) <= bound) continue;
      return AssertionFailure() << example.problem << ", " << options << ": " << name(output) << '['
                                << index << "] is " << actual[output][index] << ", not within "
                                << bound << " of " << expected[output][index];
    }
  }
  return AssertionSuccess();
}

AssertionResult same_bits(const Values& actual, const Values& expected) {
  if (actual.size() != expected.size()) return AssertionFailure() << " has the wrong size";
  for (std::size_t index = 0; index < actual.size(); ++index) {
    if (bits(actual[index]) == bits(expected[index])) continue;
    return AssertionFailure() << '[' << index << "] is " << actual[index] << ", not "
                              << expected[index];
  }
  return AssertionSuccess();
}

AssertionResult same_bits(const Results& actual, const Results& expected) {
  return each_agrees(actual,
                     [&](Output output) { return same_bits(actual[output], expected[output]); });
}

void expect_same_sequences(const Case& problem, const Results& actual, const Results& expected,
                           Range range) {
  EXPECT_TRUE(
      same_bits(sequences_in(problem, actual, range), sequences_in(problem, expected, range)))
      << " in " << range.count << " sequences from " << range.first << " of " << problem;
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
  EXPECT_TRUE(same_bits(sequences_in(whole.problem, together, range), run(part, options)))
      << " in " << range.count << " sequences from " << range.first << " of " << whole.problem;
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
