// The GEMM in int8.
//
// A weight is stored plus kInt8Zero, and the excess that this adds to every sum of a row is stored
// after the row's scale.

inline constexpr float kInt8Max = 127;

/// `total` is the sum of a block's integers, in parts.
template <class T>
RNNKIT_INLINE void store_excess(T* scales, Vec<T> total) {
  const T sum = sum_of_lanes(total);
  const std::int32_t excess = is_finite(sum) ? static_cast<std::int32_t>(T{kInt8Zero} * sum) : 0;
  std::memcpy(scales + 1, &excess, sizeof excess);
}

/// One scale for all of a block: the weights, and the lhs where four products can be added exactly.
template <class T, bool IsLhs>
struct RoundToInt8 {
  static constexpr Index kValues = block_values(Precision::kInt8);
  static constexpr T kMost = kInt8Max;

  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T* scales,
                                  T* integers) {
    Vec<T> total = splat(T{0});
    for (Index k = 0; k < round_up(block.count, kQuad); k += kLanes<T>) {
      const Vec<T> bytes = nearest(block.at(k) * inverse);
      store_bytes(reinterpret_cast<std::byte*>(integers) + k,
                  IsLhs ? bytes : bytes + splat(T{kInt8Zero}));
      total = total + bytes;
    }
    if (IsLhs) store_excess(scales, total);
  }
};

template <class T>
struct Int8Arithmetic {
  using Scalar = T;
  using Sum = Int32s;
  static constexpr Precision kPrecision = Precision::kInt8;
  static constexpr Index kTermValues = kQuad;
  static constexpr Index kTermBytes = kLineBytes;

  static RNNKIT_INLINE Vec<T> to_real(Sum sum, const T* scales) {
    return to_floats(sum - splat_int32(read<std::int32_t>(scales + 1)));
  }
};

template <class T, bool Vnni>
struct Int8InQuads : Int8Arithmetic<T>, RoundToInt8<T, true> {
  /// Whole pairs of rows, which Arm's smmla takes.
  static constexpr int kSums = kAccumulators / (2 * kLineVectors<T>)*2 * kLineVectors<T>;
  static constexpr Index kLhsTermBytes = kQuad;

  static RNNKIT_INLINE Int32s add_term(Int32s sum, const T* lhs, const T* panel, Index term,
                                       int vector) {
    const auto weights = load_int32s(panel + term * kLine<T> + vector * kLanes<T>);
    const Int32s bytes = splat_int32(read<std::int32_t>(lhs + term));
    if constexpr (Vnni) {
      return add_quads_vnni(sum, weights, bytes);
    } else {
      return add_exact_quads(sum, weights, bytes);
    }
  }
};

/// Without VNNI, x86 multiplies bytes by adding two neighbouring products in 16 bits, where they
/// can saturate, and then widens them through a second multiplication. That one is free to scale:
///
///   lhs(k) = scale * multiplier(k / 2) * byte(k)
///
/// Each pair of neighbours has the least whole multiplier that keeps its two bytes' sum within 128.
/// Weights are stored as at most 255, so no pair of products exceeds 255 * 128, and every sum is
/// exact. A pair of small values also keeps more of its bits than it would on the row's scale.
template <class T>
struct Int8InPairs : Int8Arithmetic<T> {
  /// Its terms take more registers than an FMA, and have less latency to hide.
  static constexpr int kSums = std::min(kAccumulators * 2 / 3, 12);
  static constexpr Index kLhsTermBytes = sizeof(LhsQuad);
  static constexpr Index kValues = block_values(Precision::kInt8);
  /// A pair's reach, in bytes, leaves room for both to round up. It is even, so that the row's
  /// largest value is held exactly, alone or beside its equal.
  static constexpr T kReach = 126;
  /// A finer scale would be lost in the weights' own error.
  static constexpr T kMost = 8 * kReach;

  static RNNKIT_INLINE Int32s add_term(Int32s sum, const T* lhs, const T* panel, Index term,
                                       int vector) {
    return add_quads(sum, panel + term * kLine<T> + vector * kLanes<T>,
                     reinterpret_cast<const LhsQuad*>(lhs) + term);
  }

  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T* scales,
                                  T* integers) {
    // Rounding goes up after adding this, but not for an error in the last bit.
    constexpr T kAlmostHalf = T{63} / 128;
    Vec<T> total = splat(T{0});
    for (Index k = 0; k < round_up(block.count, kQuad); k += kLanes<T>) {
      // An fma, so that no compiler fuses it with a sum in one lane of a pair.
      const Vec<T> values = fma(block.at(k), inverse, splat(T{0}));
      const Vec<T> others =
          kLanes<T> > 1 ? swap_neighbours(values) : fma(block.at(k ^ 1), inverse, splat(T{0}));
      const Vec<T> reach = max(max(abs(values), abs(others)), abs(values + others));
      const Vec<T> multipliers =
          max(splat(T{1}), nearest(fma(reach, splat(1 / kReach), splat(kAlmostHalf))));
      const Vec<T> bytes = nearest(values / multipliers);
      store_quads(reinterpret_cast<LhsQuad*>(integers), k, bytes, multipliers);
      total = fma(bytes, multipliers, total);
    }
    store_excess(scales, total);
  }
};

template <class Arithmetic, class T = typename Arithmetic::Scalar>
inline constexpr Gemm<T> kInt8Gemm = {Precision::kInt8, quantise_lhs<Arithmetic, Arithmetic>,
                                      nullptr, quantise_rhs_transposed<RoundToInt8<T, false>, T>,
                                      multiply<Arithmetic>};
