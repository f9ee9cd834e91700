// Running a Problem through the library, and comparing results.
#pragma once

#include <gtest/gtest.h>

#include "scans/problem.hpp"

namespace rnnkit::test::scans {

struct Options {
  /// 0 gives dense tensors. Any other seed orders, spaces and reverses each tensor's axes at
  /// random.
  std::uint64_t placement = 0;
  Runtime runtime = {};
  bool trains = true;
  bool in_place = false;  ///< For the state and its gradient, and in inference for y.
  /// By an input's name; kWrite for any other. kAddTo adds to ones, which the results still hold,
  /// but for the padding.
  std::map<std::string, GradReq> requests = {};
};

/// Every tensor and buffer has exactly its size and touches a guard page. Inputs are read-only,
/// with NaN in their padding and gaps. A stray write, or padding that is not as promised, fails the
/// test.
template <class T>
Results run(const Problem& problem, const Options& options = {});

/// The norm of the difference over the norm of `expected`.
double relative_error(const Tensor& actual, const Tensor& expected);

/// Whether each tensor of `some` has the same bits in `all`.
testing::AssertionResult same_bits(const Results& some, const Results& all);

}  // namespace rnnkit::test::scans
