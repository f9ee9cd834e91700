#include "custom/rows.hpp"

#include <algorithm>
#include <cmath>

namespace rnnkit::test::dual {
namespace {

/// A backward pass rounds the gradient that each use of a value sends back, so uses that would
/// cancel leave a remainder. Here each use moves the slope instead, by up to float's last place.
Number as_operand(Number number) {
  if (rounding().dither == 0) return number;
  return {number.value, number.slope * (1 + rounding().dice.within(0x1p-23))};
}

template <class Function, class... Rows>
Row each(Function function, const Rows&... rows) {
  Row result;
  for (Index index = 0; index < std::max({rows.width()...}); ++index)
    result.numbers.push_back(rounded(function(as_operand(rows.at(index))...)));
  return result;
}

Number chain(Number x, double value, double derivative) { return {value, derivative * x.slope}; }

/// The library finds the derivative of a sigmoid or a tanh from its rounded result.
Number saturating(Number x, double value, double derivative) {
  return chain(x, value, derivative + 2 * value * (rounded({value}).value - value));
}

Row mean(const Row& a) { return sum(a) / static_cast<double>(a.width()); }

/// Its slope is the mean of those of the largest values.
Row largest(const Row& a) {
  double top = a.at(0).value;
  for (const Number number : a.numbers) top = std::max(top, number.value);
  Row ties;
  for (const Number number : a.numbers) {
    if (!(number.value < top)) ties.numbers.push_back(number);
  }
  Row result = mean(ties);
  result.numbers[0].value = top;
  return result;
}

Row reduce(Row (*function)(const Row&), const Row& a, Index count, Index stride) {
  Row all;
  for (Index index = 0; index < a.width() / count; ++index) {
    Row own;
    for (Index place = 0; place < count; ++place)
      own.numbers.push_back(a.at((index / stride * count + place) * stride + index % stride));
    all.numbers.push_back(function(own).at(0));
  }
  return all;
}

}  // namespace

Rounding& rounding() {
  thread_local Rounding current;
  return current;
}

Number rounded(Number number) {
  constexpr int kBits = 21;  // An activation is off by a few of float's last places.
  if (rounding().dither == 0) return number;
  for (double* const part : {&number.value, &number.slope}) {
    int exponent = 0;
    const double mantissa = std::frexp(*part * rounding().dither, &exponent);
    *part =
        std::ldexp(std::round(std::ldexp(mantissa, kBits)), exponent - kBits) / rounding().dither;
  }
  return number;
}

Row rounded_for_product(Row row, Index rows) {
  const bool is_int8 = rounding().precision == Precision::kInt8;
  if (!is_int8 && (rounding().precision != Precision::kInt16 || std::min(row.width(), rows) < 32))
    return row;
  for (const auto part : {&Number::value, &Number::slope}) {
    double peak = 0, norm = 0;
    for (const Number& number : row.numbers) {
      peak = std::max(peak, std::abs(number.*part));
      norm = std::hypot(norm, number.*part);
    }
    const double step = rounding().dither * (is_int8 ? peak / 127 : std::max(peak, norm) / 32767);
    for (Number& number : row.numbers)
      number.*part -= step > 0 ? std::remainder(number.*part, step) : 0;
  }
  return row;
}

Row Row::slice(Index first, Index count) const {
  Row part;
  part.numbers.assign(numbers.begin() + first, numbers.begin() + first + count);
  return part;
}

Row operator+(const Row& a, const Row& b) {
  return each(
      [](Number p, Number q) {
        return Number{p.value + q.value, p.slope + q.slope};
      },
      a, b);
}

Row operator*(const Row& a, const Row& b) {
  const auto times = [](Number p, Number q) {
    return Number{p.value * q.value, p.slope * q.value + p.value * q.slope};
  };
  return each(times, a, b);
}

Row operator-(const Row& a) { return a * -1; }
Row operator-(const Row& a, const Row& b) { return a + -b; }

Row operator/(const Row& a, const Row& b) {
  return a * each([](Number q) { return chain(q, 1 / q.value, -1 / (q.value * q.value)); }, b);
}

Row max(const Row& a, const Row& b) {
  const auto larger = [](Number p, Number q) {
    if (p.value == q.value) return Number{p.value, (p.slope + q.slope) / 2};
    return p.value > q.value ? p : q;
  };
  return each(larger, a, b);
}

Row min(const Row& a, const Row& b) { return -max(-a, -b); }
Row abs(const Row& a) { return max(a, -a); }

Row operator<=(const Row& a, const Row& b) {
  return each([](Number p, Number q) { return Number{p.value <= q.value ? 1.0 : 0.0}; }, a, b);
}

Row operator>(const Row& a, const Row& b) {
  return each([](Number p, Number q) { return Number{p.value > q.value ? 1.0 : 0.0}; }, a, b);
}

Row select(const Row& condition, const Row& yes, const Row& no) {
  return each([](Number is, Number p, Number q) { return is.value != 0 ? p : q; }, condition, yes,
              no);
}

Row exp(const Row& a) {
  return each([](Number x) { return chain(x, std::exp(x.value), std::exp(x.value)); }, a);
}

Row log(const Row& a) {
  return each([](Number x) { return chain(x, std::log(x.value), 1 / x.value); }, a);
}

Row sqrt(const Row& a) {
  return each([](Number x) { return chain(x, std::sqrt(x.value), 0.5 / std::sqrt(x.value)); }, a);
}

Row tanh(const Row& a) {
  return each(
      [](Number x) { return saturating(x, std::tanh(x.value), std::pow(std::cosh(x.value), -2)); },
      a);
}

Row sigmoid(const Row& a) {
  const auto function = [](Number x) {
    return saturating(x, 1 / (1 + std::exp(-x.value)), std::pow(2 * std::cosh(x.value / 2), -2));
  };
  return each(function, a);
}

Row sin(const Row& a) {
  return each([](Number x) { return chain(x, std::sin(x.value), std::cos(x.value)); }, a);
}

Row cos(const Row& a) {
  return each([](Number x) { return chain(x, std::cos(x.value), -std::sin(x.value)); }, a);
}

Row gelu(const Row& a) {
  const auto normal_distribution = [](Number x) {
    return chain(x, std::erfc(-x.value / std::sqrt(2.0)) / 2,
                 std::exp(-x.value * x.value / 2) / std::sqrt(2 * std::acos(-1.0)));
  };
  return a * each(normal_distribution, a);
}

Row relu(const Row& a) { return select(a > 0, a, 0); }

Row softplus(const Row& a) {
  const auto function = [](Number x) {
    const double value = std::max(x.value, 0.0) + std::log1p(std::exp(-std::abs(x.value)));
    return chain(x, value, 1 / (1 + std::exp(-x.value)));
  };
  return each(function, a);
}

Row activate(const Row& a, const Activation& /*activation*/) {
  return select(a > 0, a, exp(a) - 1);
}

Row concat(const std::vector<Row>& parts) {
  Row all;
  for (const Row& part : parts)
    all.numbers.insert(all.numbers.end(), part.numbers.begin(), part.numbers.end());
  return all;
}

Row sum(const Row& a) {
  Row total = 0;
  for (const Number number : a.numbers) {
    const Number before = total.numbers[0];
    total.numbers[0] = rounded({before.value + number.value, before.slope + number.slope});
  }
  return total;
}

Row repeat(const Row& a, Index count, Index stride) {
  Row all;
  for (Index index = 0; index < a.width() * count; ++index)
    all.numbers.push_back(a.at(index / (count * stride) * stride + index % stride));
  return all;
}

Row tile(const Row& a, Index count) { return concat(std::vector<Row>(size(count), a)); }

Row reduce_sum(const Row& a, Index count, Index stride) { return reduce(sum, a, count, stride); }
Row reduce_mean(const Row& a, Index count, Index stride) { return reduce(mean, a, count, stride); }
Row reduce_max(const Row& a, Index count, Index stride) {
  return reduce(largest, a, count, stride);
}
Row reduce_min(const Row& a, Index count, Index stride) { return -reduce_max(-a, count, stride); }

Row transpose(const Row& a, Index columns) {
  Row all;
  for (Index column = 0; column < columns; ++column) {
    for (Index index = column; index < a.width(); index += columns)
      all.numbers.push_back(a.at(index));
  }
  return all;
}

Row layer_norm(const Row& a, double epsilon) { return rms_norm(a - mean(a), epsilon); }
Row rms_norm(const Row& a, double epsilon) { return a / sqrt(mean(a * a) + epsilon); }

Row detach(const Row& a) {
  return each([](Number x) { return Number{x.value}; }, a);
}

}  // namespace rnnkit::test::dual
