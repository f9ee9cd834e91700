#include "custom/verdicts.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "custom/bounds.hpp"
#include "support/example.hpp"

namespace rnnkit::test::dual {
namespace {

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Calls slope(name, direction) for each input that has a gradient among the results.
template <class Slope>
testing::AssertionResult gradients_match(const Data& data, const Tensors& results, double tolerance,
                                         Dice& dice, const Slope& slope) {
  for (const auto& [name, values] : data.inputs) {
    const auto grad = results.find("d" + name);
    if (grad == results.end()) continue;
    const Values direction = random_values(values.size(), 1, dice);
    const double actual = dot(grad->second, direction), expected = slope(name, direction);
    const double scale = std::max(std::sqrt(dot(grad->second, grad->second)), 1.0);
    if (std::abs(actual - expected) <= tolerance * scale) continue;
    return testing::AssertionFailure()
           << "along a direction, d" << name << " is " << actual << ", not " << expected;
  }
  return testing::AssertionSuccess();
}

/// Asks for one gradient alone, to be added to ones.
void expect_request_is_met(const Problem& problem, const Data& data, const Tensors& all,
                           Dice& dice) {
  const std::string wanted =
      std::next(data.inputs.begin(), dice.between(0, static_cast<Index>(data.inputs.size()) - 1))
          ->first;
  const Tensors results = run(problem, data, {}, wanted, GradReq::kAddTo);
  for (const auto& [name, values] : data.inputs) {
    Values expected = name == wanted ? all.at("d" + name) : Values(values.size());
    for (double& value : expected) ++value;
    EXPECT_TRUE(is_near("d" + name, results.at("d" + name), expected, 1e-12))
        << "adding to " << wanted;
  }
}

/// For a half, its parameters are exact in that.
Data random_data_for(Precision precision, const Problem& problem, Dice& dice) {
  Data data = random_data(problem, dice);
  if (precision != Precision::kFloat16 && precision != Precision::kBFloat16) return data;
  for (double& value : data.inputs["params"])
    value = rounded_to(precision, static_cast<float>(value));
  return data;
}

/// `exact` is from training in double, so under dropout it does not serve for inference.
void expect_within_bounds(Problem problem, const Data& data, const How& how, const Tensors& results,
                          Tensors exact) {
  if (how.pass < Pass::kForwardTraining && problem.dropout.rate > 0) {
    problem.dropout = {};
    exact = unroll(problem, data.inputs).values;
  }
  EXPECT_TRUE(is_within_bounds(problem, data, how.precision, results, exact)) << how;
}

/// Compares the outputs, and all the gradients at once along one random direction.
void expect_reference_in_one_pass(const Problem& problem, const Data& data, const Tensors& results,
                                  Dice& dice) {
  Tensors direction;
  double slope = 0, squares = 1;
  for (const auto& [name, values] : data.inputs) {
    const Values& grad = results.at("d" + name);
    slope += dot(grad, direction[name] = random_values(values.size(), 1, dice));
    squares += dot(grad, grad);
  }
  const Unrolled expected = unroll(problem, data.inputs, direction);
  for (const auto& [name, values] : expected.values)
    EXPECT_TRUE(is_near(name, results.at(name), values, 1e-9));
  EXPECT_NEAR(slope, loss_of(expected.slopes, data), 1e-9 * std::sqrt(squares));
}

}  // namespace

testing::AssertionResult is_near(const std::string& name, const Values& actual,
                                 const Values& expected, double tolerance) {
  double largest = 1;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  for (std::size_t index = 0; index < expected.size(); ++index) {
    if (std::abs(actual[index] - expected[index]) <= tolerance * largest) continue;
    return testing::AssertionFailure()
           << name << '[' << index << "] is " << actual[index] << ", not " << expected[index];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult matches_reference(const Problem& problem, const Data& data,
                                           const Tensors& results, double tolerance, Dice& dice) {
  for (const auto& [name, expected] : unroll(problem, data.inputs).values) {
    if (auto verdict = is_near(name, results.at(name), expected, tolerance); !verdict)
      return verdict;
  }
  return gradients_match(
      data, results, tolerance, dice, [&](const auto& name, const auto& direction) {
        return loss_of(unroll(problem, data.inputs, {{name, direction}}).slopes, data);
      });
}

testing::AssertionResult matches_differences(const Problem& problem, const Data& data, Dice& dice,
                                             bool with_side_inputs) {
  constexpr double kStep = 1e-7;
  How forward;
  forward.pass = Pass::kForwardTraining;
  Tensors results = run(problem, data, {});
  for (const Declared& side : problem.side_inputs) {
    if (!with_side_inputs) results.erase("d" + side.name);
  }
  return gradients_match(data, results, 1e-5, dice, [&](const auto& name, const auto& direction) {
    double difference = 0;
    for (const double sign : {1, -1}) {
      Data moved = data;
      for (std::size_t index = 0; index < direction.size(); ++index)
        moved.inputs[name][index] += sign * kStep * direction[index];
      difference += sign * loss_of(run(problem, moved, forward), data);
    }
    return difference / (2 * kStep);
  });
}

testing::AssertionResult have_same_bits(const Tensors& actual, const Tensors& expected) {
  for (const auto& [name, values] : actual) {
    const Values& other = expected.at(name);
    if (values.empty() ||
        std::memcmp(values.data(), other.data(), values.size() * sizeof(double)) == 0)
      continue;
    return testing::AssertionFailure()
           << name << " differs. " << is_near(name, values, other, 0).message();
  }
  return testing::AssertionSuccess();
}

void expect_right_in_every_way(const Problem& problem, Dice& dice) {
  const Precision narrow =
      dice.pick(std::array{Precision::kFloat16, Precision::kBFloat16, Precision::kInt8,
                           Precision::kInt16, Precision::kInt16});
  const Data data = random_data_for(narrow, problem, dice);
  const Tensors exact = run(problem, data, {});
  ASSERT_TRUE(matches_reference(problem, data, exact, 1e-9, dice));
  expect_request_is_met(problem, data, exact, dice);
  for (const auto& [name, values] : run(problem, data, {false, Precision::kFull, Isa::kPortable}))
    EXPECT_TRUE(is_near(name, values, exact.at(name), 1e-9)) << "with portable code";

  for (How how : {How{}, How{true}, How{true, narrow}}) {
    if (how.precision != Precision::kFull && how.precision != Precision::kInt16)
      how.pass = Pass::kInference;
    const Tensors first = run(problem, data, how);
    if (how.is_float) expect_within_bounds(problem, data, how, first, exact);
    for (int turn = 0; turn < 2; ++turn) {
      How other = any_other_way(problem, how, dice);
      // Int8 has other bits with VNNI than without.
      if (dice.one_in(2) && supported(Isa::kAvx2) && how.precision != Precision::kInt8)
        other.isa = Isa::kAvx2;
      EXPECT_TRUE(have_same_bits(run(problem, data, other), first)) << other;
    }
  }
}

void expect_right_under_guard_pages(const Problem& problem, Dice& dice) {
  const auto guarded = [&](const How& like) {
    How how = any_other_way(problem, like, dice);
    how.guard = dice.one_in(3) ? Guard::kFront : Guard::kBack;
    if (!dice.one_in(4)) how.threads = 1;  // Starting them takes longer than most cases.
    return how;
  };
  const auto precision = static_cast<Precision>(dice.between(0, 4));
  const Data data = random_data_for(precision, problem, dice);
  const Isa isa = dice.pick(std::array{Isa::kPortable, Isa::kAvx2, Isa::kBest});
  How how = guarded({false, Precision::kFull, supported(isa) ? isa : Isa::kBest});
  if (how.pass != Pass::kBackwardData) how.pass = Pass::kBackward;
  how.has_max_rows = dice.one_in(3);
  SCOPED_TRACE(how);
  const Tensors exact = run(problem, data, how);
  expect_reference_in_one_pass(problem, data, exact, dice);

  const How narrow = {true, precision, how.isa};
  const How first = guarded(narrow), second = guarded(narrow);
  Tensors results = run(problem, data, first), other = run(problem, data, second);
  expect_within_bounds(problem, data, first, results, exact);
  if (results.size() > other.size()) std::swap(results, other);
  EXPECT_TRUE(have_same_bits(results, other)) << first << " and " << second;
}

}  // namespace rnnkit::test::dual
