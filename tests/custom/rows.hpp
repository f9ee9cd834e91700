// Rows of dual numbers, with the operations that a custom cell has. A reference written on these
// gives values and one directional derivative, and shares nothing with the library.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include <rnnkit/config.hpp>

#include "support/dice.hpp"

namespace rnnkit::test::dual {

inline std::size_t size(Index index) { return static_cast<std::size_t>(index); }

struct Number {
  double value = 0;
  double slope = 0;
};

/// Makes the reference about as inexact as a precision, to show how far that moves its results.
struct Rounding {
  Precision precision = Precision::kFull;  ///< Of the products. All else is as in float.
  double dither = 0;  ///< In [1, 2), and shifts every grid. With 0, nothing is rounded.
  Dice dice{0};
};

/// What this thread's operations on rows use. MinGW cannot link it as an inline variable.
Rounding& rounding();

/// To a little less than float holds. Equal values stay equal, so a tie stays a tie.
Number rounded(Number number);

struct Row {
  Row() = default;
  Row(double constant) : numbers{{constant, 0}} {}

  Index width() const { return static_cast<Index>(numbers.size()); }
  /// A row of width 1 stands for one of any.
  Number at(Index index) const {
    return numbers.at(width() == 1 ? 0 : static_cast<std::size_t>(index));
  }
  Row slice(Index first, Index count) const;

  template <std::size_t Parts>
  std::array<Row, Parts> split() const {
    std::array<Row, Parts> parts;
    const Index each = width() / Index{Parts};
    for (std::size_t part = 0; part < Parts; ++part)
      parts[part] = slice(static_cast<Index>(part) * each, each);
    return parts;
  }

  std::vector<Number> numbers;
};

/// As a product of this many rows takes its operand, or a row of its weights.
Row rounded_for_product(Row row, Index rows);

Row operator+(const Row& a, const Row& b);
Row operator-(const Row& a, const Row& b);
Row operator*(const Row& a, const Row& b);
Row operator/(const Row& a, const Row& b);
Row operator-(const Row& a);
Row min(const Row& a, const Row& b);
Row max(const Row& a, const Row& b);
Row abs(const Row& a);

/// These give 0 where they do not hold.
Row operator<=(const Row& a, const Row& b);
Row operator>(const Row& a, const Row& b);
Row select(const Row& condition, const Row& yes, const Row& no);

Row exp(const Row& a);
Row log(const Row& a);
Row sqrt(const Row& a);
Row sigmoid(const Row& a);
Row tanh(const Row& a);
Row sin(const Row& a);
Row cos(const Row& a);
Row gelu(const Row& a);
Row relu(const Row& a);
Row softplus(const Row& a);
/// Only ELU with its default alpha.
Row activate(const Row& a, const Activation& activation);

Row concat(const std::vector<Row>& parts);
Row sum(const Row& a);
Row repeat(const Row& a, Index count, Index stride = 1);
Row tile(const Row& a, Index count);
Row reduce_sum(const Row& a, Index count, Index stride = 1);
Row reduce_mean(const Row& a, Index count, Index stride = 1);
Row reduce_max(const Row& a, Index count, Index stride = 1);
Row reduce_min(const Row& a, Index count, Index stride = 1);
Row transpose(const Row& a, Index columns);
Row layer_norm(const Row& a, double epsilon = 1e-5);
Row rms_norm(const Row& a, double epsilon = 1e-5);
Row detach(const Row& a);

}  // namespace rnnkit::test::dual
