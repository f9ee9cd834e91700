// The accuracy and the special values of the elementary functions, on every instruction set.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <gtest/gtest.h>

#include "custom/published.hpp"
#include "support/dice.hpp"
#include "support/invoke.hpp"

namespace rnnkit::test {
namespace {

template <class T>
using Limits = std::numeric_limits<T>;

struct Function {
  const char* name;
  Value (*ours)(Value);
  long double (*exact)(long double);
  double ulps;
};

/// MinGW's sinl and cosl know only 64 bits of pi, too few near a zero. So the argument is reduced
/// here, up to where the kernels leave it to the C library.
template <bool IsCosine>
long double exact_sine(long double x) {
  if (!(std::abs(x) <= 4096)) return IsCosine ? std::cos(x) : std::sin(x);
  const long quadrant = std::lround(x / std::acos(0.0L));
  for (const double part_of_pi : {0x3.243F6A88p0, 0x85A308D3p-64, 0x13198A2Ep-96, 0x03707344p-128})
    x -= static_cast<long double>(quadrant) * part_of_pi / 2;
  const long double by_quadrant[] = {std::sin(x), std::cos(x), -std::sin(x), -std::cos(x)};
  return by_quadrant[(quadrant + IsCosine) & 3];
}

constexpr Function kExp = {"exp", rnnkit::exp, [](long double x) { return std::exp(x); }, 5};
constexpr Function kLog = {"log", rnnkit::log, [](long double x) { return std::log(x); }, 5};
constexpr Function kSqrt = {"sqrt", rnnkit::sqrt, [](long double x) { return std::sqrt(x); }, 1};
constexpr Function kSin = {"sin", rnnkit::sin, exact_sine<false>, 5};
constexpr Function kCos = {"cos", rnnkit::cos, exact_sine<true>, 5};
constexpr Function kErf = {"erf", rnnkit::erf, [](long double x) { return std::erf(x); }, 8};

/// Through a cell whose h is the function of x.
template <class T>
std::vector<T> evaluate(const Function& function, std::vector<T> x, Isa isa) {
  constexpr Index kWidth = 37;
  const Index rows = static_cast<Index>(x.size()) / kWidth + 1;
  x.resize(static_cast<std::size_t>(rows * kWidth), 1);
  Config config{Cell::kCustom, kWidth, kWidth};
  const auto definition = [&](CellBuilder& builder) {
    builder.update(builder.state("h", kWidth), function.ours(builder.x()));
  };
  EXPECT_STREQ(CustomCell::define(config, definition).message(), "");
  std::vector<T> y(x.size());
  Arguments<T> arguments{config, {1, rows}, std::vector<T>(), {x}, {y}};
  arguments.runtime.isa = isa;
  EXPECT_STREQ(run_pass(Pass::kInference, arguments).message(), "");
  return y;
}

template <class T>
class Functions : public testing::Test {
 protected:
  /// A subnormal counts as zero, as an argument and as a result.
  static void expect_accurate(const Function& function, const std::vector<T>& x) {
    for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512, Isa::kNeon}) {
      if (!supported(isa)) continue;
      const std::vector<T> y = evaluate(function, x, isa);
      for (std::size_t index = 0; index < x.size(); ++index) {
        const long double exact = function.exact(flushed(x[index]));
        ASSERT_TRUE(is_within(y[index], exact, function.ulps))
            << function.name << '(' << x[index] << ") is " << y[index] << ", not " << exact
            << ", on " << name(isa);
      }
    }
  }

  /// From every binade, and close to 1.
  static std::vector<T> positive_values() {
    Dice dice(1);
    std::vector<T> x;
    for (int count = 0; count < 20000; ++count) {
      const auto binade =
          static_cast<int>(dice.between(Limits<T>::min_exponent - 1, Limits<T>::max_exponent - 1));
      x.push_back(static_cast<T>(std::ldexp(1.5 + dice.within(0.4999), binade)));
      x.push_back(static_cast<T>(1 + std::ldexp(dice.within(1), -count % 24)));
    }
    return x;
  }

 private:
  static T flushed(T value) { return std::abs(value) < Limits<T>::min() ? 0 : value; }

  static bool is_within(T actual, long double exact, double ulps) {
    const T rounded = flushed(static_cast<T>(exact));
    if (std::isnan(rounded)) return std::isnan(actual);
    if (rounded == 0 || std::isinf(rounded)) return actual == rounded;
    return std::abs(actual - exact) <=
           ulps * std::ldexp(1.0L, std::ilogb(rounded) + 1 - Limits<T>::digits);
  }
};

using Scalars = testing::Types<float, double>;
TYPED_TEST_SUITE(Functions, Scalars, );

TYPED_TEST(Functions, ExpIsAccurateUpToOverflowAndUnderflow) {
  using T = TypeParam;
  Dice dice(2);
  std::vector<T> x;
  const double highest = std::log(Limits<T>::max()), lowest = std::log(Limits<T>::min());
  for (int count = 0; count < 10000; ++count) {
    for (const double value : {dice.within(1.1 * highest), std::ldexp(dice.within(1), -count % 60),
                               highest + dice.within(1), lowest + dice.within(1)})
      x.push_back(static_cast<T>(value));
  }
  this->expect_accurate(kExp, x);
}

TYPED_TEST(Functions, LogIsAccurate) { this->expect_accurate(kLog, this->positive_values()); }
TYPED_TEST(Functions, SqrtIsAccurate) { this->expect_accurate(kSqrt, this->positive_values()); }

TYPED_TEST(Functions, SinCosAndErfAreAccurate) {
  Dice dice(3);
  std::vector<TypeParam> x = this->positive_values();
  for (int count = 0; count < 20000; ++count) {
    for (const double value : {dice.within(5), dice.within(5000), count % 2700 * std::acos(0.0)})
      x.push_back(static_cast<TypeParam>(value));
  }
  for (const Function& function : {kSin, kCos, kErf}) this->expect_accurate(function, x);
}

TYPED_TEST(Functions, HaveTheSpecialValuesOfTheStandardLibrary) {
  using T = TypeParam;
  std::vector<T> x = {0,
                      1,
                      Limits<T>::denorm_min(),
                      Limits<T>::min(),
                      Limits<T>::max(),
                      Limits<T>::infinity(),
                      Limits<T>::quiet_NaN()};
  for (std::size_t index = x.size(); index > 0; --index) x.push_back(-x[index - 1]);
  for (const Function& function : {kExp, kLog, kSqrt, kSin, kCos, kErf})
    this->expect_accurate(function, x);
}

}  // namespace
}  // namespace rnnkit::test
