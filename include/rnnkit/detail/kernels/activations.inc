// The activations of the plain cells.

/// e^x = scale * (1 + excess). Kept apart, the two give e^x - 1 without cancellation.
template <class T>
struct Exponential {
  Vec<T> scale;   ///< 2^n, where x = n ln 2 + r and |r| <= ln 2 / 2.
  Vec<T> excess;  ///< e^r - 1

  RNNKIT_INLINE Vec<T> plus(T term) const { return fma(scale, excess, scale + splat(term)); }
};

template <class T>
constexpr T inverse_factorial(int n) {
  double factorial = 1;
  for (int i = 2; i <= n; ++i) factorial *= i;
  return static_cast<T>(1 / factorial);
}

/// The terms of e^r from `Degree` on, over r^Degree. Taking them in pairs halves the latency.
template <class T, int Degree>
RNNKIT_INLINE Vec<T> taylor_tail(Vec<T> r, Vec<T> r_squared) {
  // What follows is below a quarter of an ulp.
  constexpr int kLastDegree = std::is_same_v<T, float> ? 7 : 13;
  constexpr T kEven = inverse_factorial<T>(Degree);
  constexpr T kOdd = inverse_factorial<T>(Degree + 1);
  const Vec<T> pair = fma(r, splat(kOdd), splat(kEven));
  if constexpr (Degree + 1 == kLastDegree) {
    return pair;
  } else {
    return fma(taylor_tail<T, Degree + 2>(r, r_squared), r_squared, pair);
  }
}

/// Saturates near the smallest and the largest normal number, and keeps NaN.
template <class T>
RNNKIT_INLINE Exponential<T> exponential(Vec<T> x) {
  constexpr double kLn2 = 0.6931471805599453094;
  constexpr T kLn2High = T{355} / 512;  // So short that n times it is exact.
  constexpr T kLn2Low = static_cast<T>(-2.121944400546905828e-4);
  constexpr int kExponentBias = std::numeric_limits<T>::max_exponent - 1;
  // Adding this to n leaves the exponent field of 2^n in the lowest bits.
  constexpr T kToLowBits = static_cast<T>((Index{1} << kMantissaBits<T>)+kExponentBias);

  x = at_least(x, splat(static_cast<T>((1 - kExponentBias) * kLn2)));
  x = at_most(x, splat(static_cast<T>(kExponentBias * kLn2)));
  const Vec<T> n = round(x * splat(static_cast<T>(1 / kLn2)));
  const Vec<T> r = fma(n, splat(-kLn2Low), fma(n, splat(-kLn2High), x));
  const Vec<T> r_squared = r * r;
  return {shift_to_exponent(n + splat(kToLowBits)),
          fma(taylor_tail<T, 2>(r, r_squared), r_squared, r)};
}

/// An activation at one point. Going forward it is `f(x)`; going backward, `f.recall(kept)`.
template <class T>
struct Activated {
  Vec<T> value;
  Vec<T> slope;
  Vec<T> kept;  ///< The one number from which the other two can be recalled.
};

template <class T>
struct Sigmoid {
  RNNKIT_INLINE Activated<T> operator()(Vec<T> x) const {
    return recall(splat(T{1}) / exponential<T>(-x).plus(1));
  }
  RNNKIT_INLINE Activated<T> recall(Vec<T> y) const { return {y, fma(-y, y, y), y}; }
};

template <class T>
struct Tanh {
  RNNKIT_INLINE Activated<T> operator()(Vec<T> x) const {
    const Exponential<T> e = exponential<T>(x + x);
    return recall(e.plus(-1) / e.plus(1));
  }
  RNNKIT_INLINE Activated<T> recall(Vec<T> y) const { return {y, fma(-y, y, splat(T{1})), y}; }
};

template <class T>
struct Relu {
  RNNKIT_INLINE Activated<T> operator()(Vec<T> x) const { return recall(at_least(x, splat(T{0}))); }
  RNNKIT_INLINE Activated<T> recall(Vec<T> y) const {
    return {y, if_at_most(y, splat(T{0}), splat(T{0}), splat(T{1})), y};
  }
};
