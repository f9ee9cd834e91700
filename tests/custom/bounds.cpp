#include "custom/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <limits>
#include <map>
#include <numeric>

#include "custom/unrolled.hpp"

namespace rnnkit::test::dual {
namespace {

/// An output, a gradient, or one parameter tensor's part of the flat gradient.
struct Part {
  Output output;
  std::size_t first, count;
};

std::vector<Part> parts_of(const Case& problem, const Results& results) {
  std::vector<Part> parts;
  for (const Output output : problem.outputs()) {
    if (output != kDparams && problem.computes(output))
      parts.push_back({output, 0, results[output].size()});
  }
  if (results[kDparams].empty()) return parts;
  for (const Tensor& tensor : problem.tensors())
    parts.push_back({kDparams, size(tensor.block.offset), size(tensor.size())});
  return parts;
}

/// Of the difference between two tensors, in one part. With NaN it is infinite.
struct Distance {
  Distance(const Part& part, const Values& a, const Values& b) {
    for (std::size_t index = part.first; index < part.first + part.count; ++index) {
      const double gap = std::isnan(a[index] - b[index]) ? HUGE_VAL : std::abs(a[index] - b[index]);
      norm = std::hypot(norm, gap);
      if (gap > largest) place = index;
      largest = std::max(largest, gap);
    }
  }

  /// Int16's bound is on the norm, and the others' on the largest element.
  double in(Precision precision) const { return precision == Precision::kInt16 ? norm : largest; }

  double norm = 0, largest = 0;
  std::size_t place = 0;
};

double bound_on(const Part& part, const Values& exact, Precision precision) {
  const double size = Distance(part, exact, Values(exact.size())).in(precision);
  if (precision == Precision::kInt16) return 5e-4 * size;
  if (is_gradient(part.output)) return 5e-6 * size;
  return (precision == Precision::kInt8 ? 0.025 : 4e-6) * std::max(size, 1.0);
}

/// Whether some rounding moves a part of the reference by `error`. The reference gives a gradient
/// only along a direction: that of the worst element, or for a norm one of random signs.
bool reference_moves_as_far(const Case& problem, const Data& data, Precision precision,
                            const Part& part, const Distance& error) {
  constexpr int kTries = 512;
  Dice dice(1);
  Data direction;
  if (is_gradient(part.output)) {
    Values& along = direction[counterpart(part.output)] = Values(problem.size(part.output));
    for (std::size_t index = part.first; index < part.first + part.count; ++index)
      along[index] =
          precision == Precision::kInt16 ? dice.pick(std::array{-1, 1}) : index == error.place;
  }
  const Unrolled exact = unroll(problem, data, direction);
  for (int turn = 0; turn < kTries; ++turn) {
    const Rounding how = {precision, 1.5 + dice.within(0.5), Dice(dice.bits())};
    const Unrolled moved = unroll(problem, data, direction, how);
    const double distance =
        is_gradient(part.output)
            ? std::abs(loss_of(moved.slopes, data) - loss_of(exact.slopes, data))
            : Distance(part, moved.values[part.output], exact.values[part.output]).in(precision);
    if (distance >= error.in(precision)) return true;
  }
  return false;
}

class Counts final : public testing::Environment {
 public:
  struct Count {
    int runs = 0, set_aside = 0;
  };
  static inline std::map<Precision, Count> all;

  void TearDown() override {
    for (const auto& [precision, count] : all) {
      std::cout << name(precision) << ": " << count.set_aside << " of " << count.runs
                << " runs were set aside, at a kink or ill-conditioned\n";
      EXPECT_LE(count.set_aside, 3 + count.runs / 25) << name(precision);
    }
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): as GoogleTest's own registrations.
const testing::Environment* const kCounts = testing::AddGlobalTestEnvironment(new Counts);

}  // namespace

double loss_of(const Results& outputs, const Data& data) {
  double loss = 0;
  for (Output output = kY; !is_gradient(output); output = nth(output, 1)) {
    const Values& grad = data[counterpart(output)];
    if (!outputs[output].empty())
      loss = std::inner_product(grad.begin(), grad.end(), outputs[output].begin(), loss);
  }
  return loss;
}

testing::AssertionResult is_within_bounds(const Example& example, Precision precision,
                                          const Results& results) {
  const Results& exact = example.expected;
  bool is_set_aside = false;
  for (const Part& part : parts_of(example.problem, results)) {
    const Distance error(part, results[part.output], exact[part.output]);
    const double bound = bound_on(part, exact[part.output], precision);
    const bool is_flushed = error.largest < std::numeric_limits<float>::min();
    if (error.in(precision) <= bound || is_flushed) continue;
    is_set_aside = reference_moves_as_far(example.problem, example.data, precision, part, error);
    if (is_set_aside) continue;
    return testing::AssertionFailure()
           << name(part.output) << " from " << part.first << " is off by " << error.in(precision)
           << ", and its bound is " << bound;
  }
  ++Counts::all[precision].runs;
  Counts::all[precision].set_aside += is_set_aside ? 1 : 0;
  return testing::AssertionSuccess();
}

}  // namespace rnnkit::test::dual
