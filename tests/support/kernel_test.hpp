// The fixtures of the suites that run for each cell, or for each cell on each target.
// tests/README.md has a map of the other helpers.
#pragma once

#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include "support/call.hpp"
#include "support/compare.hpp"

namespace rnnkit::test {

/// Odd in every size, with a half-filled last panel, and small enough to run hundreds of times.
inline constexpr Shape kSmallStack{4, 7, 5, 19, 3, Direction::kBidirectional};

class KernelTest : public testing::TestWithParam<std::tuple<Target, Cell>> {
 public:
  static std::string name_of(const testing::TestParamInfo<ParamType>& info) {
    std::ostringstream out;
    out << std::get<Target>(info.param) << '_' << name(std::get<Cell>(info.param));
    return out.str();
  }

 protected:
  /// Training and then backward, with everything written, on this test's target and one thread.
  static Options options() { return {std::get<Target>(GetParam())}; }
  static Cell cell() { return std::get<Cell>(GetParam()); }

  /// Differs from target to target, to give each random cases of its own.
  static unsigned target_number() {
    const Target target = options().target;
    return static_cast<unsigned>(target.isa) * 2 + static_cast<unsigned>(target.scalar);
  }

  /// Of the plain cell.
  static Example example_of(const Shape& shape, const std::vector<Input>& absent = {}) {
    return make_example(make_case(cell(), shape), options().target.scalar, absent);
  }

  /// Of a case with options, for which not every seed gives fair data.
  static Example example_for(const Case& problem) {
    return well_conditioned_example(problem, options().target.scalar);
  }

  /// With nothing expected, for comparing one run with another.
  static Example data_for(const Case& problem) {
    return example_without_reference(problem, options().target.scalar);
  }

  static testing::AssertionResult correct_in_every_pass(const Shape& shape) {
    return matches_reference_in_every_pass(example_of(shape), options());
  }
};

/// For a suite whose tests choose their targets themselves.
using CellTest = testing::TestWithParam<Cell>;

}  // namespace rnnkit::test

/// Runs the TEST_Ps of a KernelTest for each of the cells on each of the targets.
#define RNNKIT_RUN_ON(Suite, targets, cells)                                                       \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                                                \
                           testing::Combine(testing::ValuesIn(targets), testing::ValuesIn(cells)), \
                           KernelTest::name_of)

#define RNNKIT_RUN_ON_EVERY_KERNEL(Suite) RNNKIT_RUN_ON(Suite, targets_under_test(), kCells)

/// Runs the TEST_Ps of a CellTest for each cell.
#define RNNKIT_RUN_ON_EVERY_CELL(Suite)                        \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kCells), \
                           [](const auto& test) { return std::string(name(test.param)); })
