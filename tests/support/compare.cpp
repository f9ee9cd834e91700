#include "support/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "support/call.hpp"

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

AssertionResult untouched(const Values& actual, const Values* initial) {
  if (initial != nullptr) return same_bits(actual, *initial) << ", so it was written";
  if (std::all_of(actual.begin(), actual.end(), [](double value) { return std::isnan(value); })) {
    return AssertionSuccess();
  }
  return AssertionFailure() << " was written";
}

/// Compares `actual` with `expected` plus `base`, if there is one. NaN is close to nothing.
AssertionResult close(const Values& actual, const Values& expected, const Values* base,
                      double bound) {
  if (actual.size() != expected.size()) return AssertionFailure() << " has the wrong size";
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const double wanted = expected[index] + (base != nullptr ? (*base)[index] : 0);
    if (std::abs(actual[index] - wanted) <= bound) continue;
    return AssertionFailure() << '[' << index << "] is " << actual[index] << ", not within "
                              << bound << " of " << wanted;
  }
  return AssertionSuccess();
}

AssertionResult as_requested(const Example& example, const Options& options, Output output,
                             const Values& actual) {
  const Values& expected = example.expected[output];
  const Values* initial = initial_contents(example, options, output);
  const GradReq request = options.requests[output];
  if (request == GradReq::kNull || expected.empty()) return untouched(actual, initial);
  const Tolerance allowed = tolerance(options.target.scalar);
  const double bound =
      is_gradient(output) ? allowed.gradient * largest_magnitude(expected) : allowed.output;
  return close(actual, expected, request == GradReq::kAddTo ? initial : nullptr, bound);
}

}  // namespace

AssertionResult matches_reference(const Example& example, const Options& options) {
  const Results results = run(example, options);
  for (const Output output : kOutputs) {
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
  bool compared = false;
  for (const Output output : kOutputs) {
    if (actual[output].empty()) continue;
    const AssertionResult verdict = same_bits(actual[output], expected[output]);
    if (!verdict) return AssertionFailure() << name(output) << verdict.message();
    compared = true;
  }
  return compared ? AssertionSuccess() : AssertionFailure() << "nothing was computed";
}

}  // namespace rnnkit::test
