// The GEMM in int8.
//
// A weight is stored plus kInt8Zero. An lhs block's header has its scale, then the excess that this
// adds to every sum of the row, and then any offset.

inline constexpr float kInt8Max = 127;
inline constexpr Index kExcess = 1, kOffset = 2;

/// `total` is the sum of an lhs block's integers. If a value was not finite, the scale becomes NaN.
template <class T>
RNNKIT_INLINE void store_excess(T* header, T total) {
  const bool is_valid = is_finite(total);
  const std::int32_t excess = is_valid ? static_cast<std::int32_t>(T{kInt8Zero} * total) : 0;
  std::memcpy(header + kExcess, &excess, sizeof excess);
  if (!is_valid) *header = total;
}

/// Rounds a block, stores each integer plus `zero`, and returns their sum without that.
template <class T>
RNNKIT_INLINE T round_to_bytes(const RowBlock<T>& block, Vec<T> inverse, Vec<T> zero, T* to) {
  Vec<T> total = splat(T{0});
  for (Index k = 0; k < round_up(block.count, kQuad); k += kLanes<T>) {
    const Vec<T> integers = nearest(block.at(k) * inverse);
    store_bytes(reinterpret_cast<std::byte*>(to) + k, integers + zero);
    total = total + integers;
  }
  return sum_of_lanes(total);
}

template <class T>
struct RoundWeightsToInt8 {
  static constexpr Packing kPacking = kInt8Packing;

  static RNNKIT_INLINE void measure(const RowBlocks<T>& blocks, Matrix<T> headers) {
    find_scales(blocks, kInt8Max, headers);
  }
  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T* header,
                                  T* integers) {
    header[kLine<T>] = round_to_bytes(block, inverse, splat(T{kInt8Zero}), integers);
  }
};

template <class T>
struct Int8Arithmetic {
  using Scalar = T;
  using Sum = Int32s;
  static constexpr Index kTermValues = kQuad;
  static constexpr Index kTermBytes = kLineBytes;

  static RNNKIT_INLINE Vec<T> to_real(Sum sum, const T* of_row, const T* /*of_columns*/) {
    return to_floats(sum - splat_int32(read<std::int32_t>(of_row + kExcess)));
  }
};

/// Where four products can be added exactly, the bytes span a block from its least value to its
/// largest, so that one which is never negative has all eight bits:
///
///   lhs(k) = scale * (byte(k) + offset)
template <class T, unsigned Features>
struct Int8InQuads : Int8Arithmetic<T> {
  static constexpr Packing kPacking = {true, kInt8Packing.k_shift, kInt8Packing.header_lines, 1};
  /// Whole pairs of rows, which Arm's smmla takes.
  static constexpr int kSums = kAccumulators / (2 * kLineVectors<T>)*2 * kLineVectors<T>;
  static constexpr Index kLhsTermBytes = kQuad;

  static RNNKIT_INLINE void measure(const RowBlocks<T>& blocks, Matrix<T> headers) {
    for (Index row = blocks.rows.begin; row < blocks.rows.end; ++row)
      measure(blocks[row], headers.row(row));
  }

  /// Finds a block's range, which always has zero. Its top waits where the offset will be.
  static RNNKIT_INLINE void measure(const RowBlock<T>& block, T* header) {
    Vec<T> least = splat(T{0}), largest = least;
    for (Index k = 0; k < block.count; k += kLanes<T>) {
      const Vec<T> value = block.at(k);
      least = min(least, value);
      largest = max(largest, value);
    }
    const T above = header[kOffset] = max_of_lanes(largest), below = max_of_lanes(abs(least));
    // One step is to spare, since the ends may round apart.
    *header = first_lane(normal_scale<T>(splat(above / (2 * kInt8Max) + below / (2 * kInt8Max))));
  }

  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T* header,
                                  T* integers) {
    const T offset = header[kOffset] =
        first_lane(nearest(splat(header[kOffset]) * inverse)) - kInt8Max;
    const T total = round_to_bytes(block, inverse, splat(-offset), integers);
    store_excess(header, total - offset * static_cast<T>(round_up(block.count, kQuad)));
  }

  /// The offset meets each column's sum. Both terms are below 2^24, and so exact.
  static RNNKIT_INLINE Vec<T> to_real(Int32s sum, const T* of_row, const T* of_columns) {
    return fma(splat(of_row[kOffset]), load(of_columns + kLine<T>),
               Int8Arithmetic<T>::to_real(sum, of_row, of_columns));
  }

  static RNNKIT_INLINE Int32s add_term(Int32s sum, const T* lhs, const T* panel, Index term,
                                       int vector) {
    const auto weights = load_int32s(panel + term * kLine<T> + vector * kLanes<T>);
    const Int32s bytes = splat_int32(read<std::int32_t>(lhs + term));
    if constexpr (Features != 0) {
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
  static constexpr Packing kPacking = kInt8Packing;
  /// A term of bytes takes more registers than an FMA, and have less latency to hide.
  static constexpr int kSums = std::min(kAccumulators * 2 / 3, 12);
  static constexpr Index kLhsTermBytes = sizeof(LhsQuad);
  /// The most that a pair's bytes may add up to, less what rounding adds. It is even, so that the
  /// row's largest value is held exactly, alone or beside its equal.
  static constexpr T kPairLimit = 126;
  /// A finer scale would be lost in the weights' own error.
  static constexpr T kMost = 8 * kPairLimit;

  static RNNKIT_INLINE Int32s add_term(Int32s sum, const T* lhs, const T* panel, Index term,
                                       int vector) {
    return add_quads(sum, panel + term * kLine<T> + vector * kLanes<T>,
                     reinterpret_cast<const LhsQuad*>(lhs) + term);
  }

  static RNNKIT_INLINE void measure(const RowBlocks<T>& blocks, Matrix<T> headers) {
    find_scales(blocks, kMost, headers);
  }

  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T* header,
                                  T* integers) {
    // Rounding goes up after adding this, but not for an error in the last bit.
    constexpr T kAlmostHalf = T{63} / 128;
    Vec<T> total = splat(T{0});
    for (Index k = 0; k < round_up(block.count, kQuad); k += kLanes<T>) {
      // An fma, so that no compiler fuses it with a sum in one lane of a pair.
      const Vec<T> values = fma(block.at(k), inverse, splat(T{0}));
      const Vec<T> others =
          kLanes<T> > 1 ? swap_neighbours(values) : fma(block.at(k ^ 1), inverse, splat(T{0}));
      const Vec<T> peak = max(max(abs(values), abs(others)), abs(values + others));
      const Vec<T> multipliers =
          max(splat(T{1}), nearest(fma(peak, splat(1 / kPairLimit), splat(kAlmostHalf))));
      const Vec<T> bytes = nearest(values / multipliers);
      store_quads(reinterpret_cast<LhsQuad*>(integers), k, bytes, multipliers);
      total = fma(bytes, multipliers, total);
    }
    store_excess(header, sum_of_lanes(total));
  }
};

template <class T, unsigned Features,
          class Arithmetic = std::conditional_t<Features != 0 || kHasExactQuads,
                                                Int8InQuads<T, Features>, Int8InPairs<T>>>
inline constexpr Gemm<T> kInt8Gemm = {Arithmetic::kPacking, multiply<Arithmetic>,
                                      quantise_rhs_transposed<RoundWeightsToInt8<T>, T>,
                                      quantise_lhs<Arithmetic, T>, balance_features<T>};
