// Writes random examples of every cell, with the reference's results, to standard output.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "builds/recording.hpp"
#include "custom/published.hpp"
#include "custom/verdicts.hpp"
#include "support/placement.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

/// Small; over several panels; over several chunks.
constexpr std::array kLargestShapes{Shape{6, 9, 12, 20, 3}, Shape{3, 7, 20, 50, 2},
                                    Shape{40, 14, 4, 5, 2}};
constexpr int kExamplesOfEachShape = 4;

LaidOut lay_out(const Case& problem, Input like, const Values& values, bool is_input) {
  if (values.empty()) return {};
  const bool dense = like == kParams || problem.seed % 2 == 0;
  const Placement where = place(problem, like, dense ? 0 : problem.seed + unsigned(like));
  LaidOut tensor{
      {where.strided, where.origin, where.slab_stride, where.batch_stride, where.direction_stride},
      Values(static_cast<std::size_t>(where.size), kNan)};
  for (const Run& run : where.runs) {
    if (is_input && run.is_padding) continue;
    std::copy_n(values.begin() + run.canonical, run.count, tensor.values.begin() + run.stored);
  }
  return tensor;
}

Recording record(const Example& example, Scalar scalar) {
  const Case& problem = example.problem;
  std::ostringstream out;
  out << problem << '\0';
  const std::string description = out.str();

  Recording recording;
  recording.config = problem.config;
  recording.batch = problem.batch;
  recording.description.assign(description.begin(), description.end());
  recording.scalar_bytes = scalar == Scalar::kFloat ? sizeof(float) : sizeof(double);
  recording.lengths = problem.lengths;
  recording.resets = stored_flags(problem, problem.resets, true);
  for (const Input input : kInputs) {
    recording.inputs[input] = lay_out(problem, input, example.data[input], true);
  }
  for (std::size_t index = 0; index < kHalves.size(); ++index) {
    recording.rounded_params[index] = with_rounded_weights(example, kHalves[index]).data[kParams];
  }
  // The largest finite number, since -ffast-math knows no infinity.
  recording.allowed_int8_error = std::min(allowed_int8_error(example), DBL_MAX);
  const Results& inferred = example.expected_of_inference();
  for (const Output output : kOutputs) {
    const Input like = counterpart(output);
    recording.trained[output] = lay_out(problem, like, example.expected[output], false);
    recording.allowed_errors[output] = allowed_error(example.expected, output, scalar);
    if (is_gradient(output)) continue;
    recording.inferred[output] = lay_out(problem, like, inferred[output], false);
  }
  return recording;
}

void write_bytes(const void* first, std::size_t size) {
  std::cout.write(static_cast<const char*>(first), static_cast<std::streamsize>(size));
}

/// In each direction, an example that checkpoints cut into several segments.
void write_examples_with_segments(Cell cell, Scalar scalar, unsigned seed) {
  Dice dice(seed);
  for (const Direction direction : kDirections) {
    std::optional<Example> example;
    while (!example) {
      Case problem = with_several_segments(random_case(cell, {1, 1, 4, 5, 2}, dice), dice);
      if (problem.config.direction == direction) example = try_example(problem, scalar);
    }
    Recording recording = record(*example, scalar);
    transfer(recording, write_bytes);
  }
}

void write_examples(Cell cell, Scalar scalar, unsigned& seed) {
  for (const Shape& largest : kLargestShapes) {
    for (int count = 0; count < kExamplesOfEachShape; ++count) {
      Recording recording = record(random_example(cell, largest, scalar, ++seed), scalar);
      transfer(recording, write_bytes);
    }
  }
  write_examples_with_segments(cell, scalar, seed);
}

/// The gradients are this build's in double, once the reference has confirmed them.
void write_custom_example(std::size_t number, Scalar scalar, Direction direction) {
  Dice dice(number);
  const std::string name = kShippedCells[number];
  Example example = dual::random_data(
      dual::case_of(dual::published_cell(name), {Cell::kCustom, 19, 21, 2, direction}, {5, 3}),
      dice);
  for (double& weight : example.data[kParams])
    weight = std::round(weight * 256) / 256;  // Exact in a half.
  // The replay leaves these out, which stands for masks of ones and states of zero.
  for (const Input input : example.problem.inputs()) {
    if (std::find(kInputs.begin(), kInputs.end(), input) == kInputs.end())
      example.data[input].assign(example.problem.size(input), is_side(input) ? 1 : 0);
  }
  example.expected = dual::computed(example, {dual::kInDouble});
  if (!dual::matches_equations(example, example.expected, 1e-9, dice)) throw std::logic_error(name);

  Recording recording = record(example, scalar);
  recording.shipped_cell = static_cast<Index>(number);
  recording.description.assign(name.c_str(), name.c_str() + name.size() + 1);
  transfer(recording, write_bytes);
}

}  // namespace
}  // namespace rnnkit::test

int main() {  // NOLINT(bugprone-exception-escape): ending the program is the right response.
  using rnnkit::test::Scalar;
  unsigned seed = 0;
  for (const Scalar scalar : {Scalar::kFloat, Scalar::kDouble}) {
    for (const auto cell : rnnkit::test::kCells) rnnkit::test::write_examples(cell, scalar, seed);
    for (std::size_t number = 0; number < rnnkit::test::kShippedCells.size(); ++number) {
      for (const auto direction : {rnnkit::Direction::kForward, rnnkit::Direction::kBidirectional})
        rnnkit::test::write_custom_example(number, scalar, direction);
    }
  }
  return std::cout.flush() ? 0 : 1;
}
