#include "custom/rows.hpp"

#include <algorithm>
#include <cmath>

namespace rnnkit::test::dual {
namespace {

template <class Function, class... Rows>
Row each(Function function, const Rows&... rows) {
  Row result;
  for (Index index = 0; index < std::max({rows.width()...}); ++index)
    result.numbers.push_back(function(rows.at(index)...));
  return result;
}

Number chain(Number x, double value, double derivative) { return {value, derivative * x.slope}; }

Row mean(const Row& a) { return sum(a) / static_cast<double>(a.width()); }

}  // namespace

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

Row operator>(const Row& a, const Row& b) { return 1 - (a <= b); }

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
      [](Number x) { return chain(x, std::tanh(x.value), std::pow(std::cosh(x.value), -2)); }, a);
}

Row sigmoid(const Row& a) {
  const auto function = [](Number x) {
    return chain(x, 1 / (1 + std::exp(-x.value)), std::pow(2 * std::cosh(x.value / 2), -2));
  };
  return each(function, a);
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
    total.numbers[0].value += number.value;
    total.numbers[0].slope += number.slope;
  }
  return total;
}

Row layer_norm(const Row& a, double epsilon) { return rms_norm(a - mean(a), epsilon); }
Row rms_norm(const Row& a, double epsilon) { return a / sqrt(mean(a * a) + epsilon); }

Row detach(const Row& a) {
  return each([](Number x) { return Number{x.value}; }, a);
}

}  // namespace rnnkit::test::dual
