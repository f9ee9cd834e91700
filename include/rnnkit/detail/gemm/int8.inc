// The GEMM in int8. Each weight is stored with kInt8Zero added, which the tile's last step undoes.

inline constexpr float kInt8Max = 127;

/// `total` is the sum of an lhs block's integers. If a value was not finite, the scale becomes NaN.
template <class T>
RNNKIT_INLINE void finish_header(T* to, T total, T offset) {
  const bool is_valid = is_finite(total);
  const RowHeader<T> header = {is_valid ? *to : total,
                               is_valid ? static_cast<std::int32_t>(T{kInt8Zero} * total) : 0,
                               offset};
  std::memcpy(to, &header, sizeof header);
}

/// Rounds a block, stores each integer plus `zero`, and returns their sum without that.
template <class T>
RNNKIT_INLINE T round_to_bytes(const RowBlock<T>& block, Vec<T> inverse, Vec<T> zero, T* to) {
  Vec<T> total = splat(T{0});
  for (Index k = 0; k < block.count; k += 2 * kLine<T>) {
    Vec<T> values[kRunVectors<T>];
    block.load_run(k, values);
    RNNKIT_UNROLL
    for (int v = 0; v < kRunVectors<T>; ++v) {
      const Vec<T> integers = nearest(values[v] * inverse);
      store_bytes(reinterpret_cast<std::byte*>(to) + k + v * kLanes<T>, integers + zero);
      total = total + integers;
    }
  }
  return sum_of_lanes(total);
}

template <class T>
struct RoundWeightsToInt8 {
  static constexpr Packing kPacking = kInt8Packing;

  static RNNKIT_INLINE Vec<T> measure(const RowBlocks<T>& blocks, T* /*offsets*/) {
    return find_scales(blocks, kInt8Max);
  }
  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T /*offset*/, T* header,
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

  static RNNKIT_INLINE Vec<T> to_real(Sum sum, const RowHeader<T>& row, const T* /*of_columns*/) {
    return to_floats(sum - splat_int32(row.excess));
  }
};

/// Where four products can be added exactly, the bytes span a block from its least value to its
/// largest, so that one which is never negative has all eight bits:
///
///   lhs(k) = scale * (byte(k) + offset)
template <class T, unsigned Features>
struct Int8InQuads : Int8Arithmetic<T> {
  /// For smmla, the first row of each pair holds the bytes of both, eight at a time in turn.
  static constexpr Index kRowGroup = (Features & kCpuInt8Matrices) != 0 ? 2 : 1;
  static constexpr Packing kPacking = {true, kInt8Packing.k_shift, kInt8Packing.header_lines,
                                       kRowGroup, kRowGroup};
  /// On NEON, four rows.
  static constexpr int kSums = kAccumulators / (2 * kLineVectors<T>)*2 * kLineVectors<T>;
  static constexpr Index kLhsTermBytes = kQuad;

  /// Finds each block's range, which always has zero.
  static RNNKIT_INLINE Vec<T> measure(const RowBlocks<T>& blocks, T* offsets) {
    Vec<T> aboves[kLanes<T>], belows[kLanes<T>];
    for (Index row = 0; row < blocks.rows; ++row) {
      const RowBlock<T> block = blocks[row];
      Vec<T> least = splat(T{0}), largest = least;
      for (Index k = 0; k < block.count; k += 2 * kLine<T>) {
        Vec<T> values[kRunVectors<T>];
        block.load_run(k, values);
        RNNKIT_UNROLL
        for (int v = 0; v < kRunVectors<T>; v += 2) {
          least = min(least, min(values[v], values[v + 1]));
          largest = max(largest, max(values[v], values[v + 1]));
        }
      }
      aboves[row] = largest;
      belows[row] = abs(least);
    }
    const Vec<T> above = combine_lanes<false, T>(aboves, blocks.rows);
    const Vec<T> below = combine_lanes<false, T>(belows, blocks.rows);
    // One step is to spare, since the ends may round apart.
    const Vec<T> step = splat(1 / (2 * kInt8Max));
    const Vec<T> scales = normal_scale<T>(fma(above, step, below * step));
    store(offsets, nearest(above * (splat(T{1}) / scales)) - splat(kInt8Max));
    return scales;
  }

  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T offset, T* header,
                                  T* integers) {
    const T total = round_to_bytes(block, inverse, splat(-offset), integers);
    finish_header(header, total - offset * static_cast<T>(round_up(block.count, kQuad)), offset);
  }

  /// The offset meets each column's sum. Both terms are below 2^24, and so exact.
  static RNNKIT_INLINE Vec<T> to_real(Int32s sum, const RowHeader<T>& row, const T* of_columns) {
    return fma(splat(row.offset), load(of_columns + kLine<T>),
               Int8Arithmetic<T>::to_real(sum, row, of_columns));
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
template <class T, unsigned Features>
struct Int8InPairs : Int8Arithmetic<T> {
  static constexpr Packing kPacking = kInt8Packing;
  /// A term of bytes takes more registers than an FMA, and has less latency to hide.
  static constexpr int kSums = std::min(kAccumulators * 2 / 3, 12);
  static constexpr Index kLhsTermBytes = sizeof(LhsQuad);
  /// The most that a pair's bytes may add up to, less what rounding adds. It is even, so that the
  /// row's largest value is held exactly, alone or beside its equal.
  static constexpr T kPairLimit = 126;
  /// A finer scale would be lost in the weights' own error.
  static constexpr T kMost = 8 * kPairLimit;

  static RNNKIT_INLINE Int32s add_term(Int32s sum, const T* lhs, const T* panel, Index term,
                                       int vector) {
    const LhsQuad* const quad = reinterpret_cast<const LhsQuad*>(lhs) + term;
    if constexpr ((Features & kCpuInt8Matrices) != 0) {
      T words[kLanes<T>];
      const T* const first = panel + term / 2 * 2 * kLine<T> + term % 2 + 2 * vector * kLanes<T>;
      for (Index lane = 0; lane < kLanes<T>; ++lane)
        std::memcpy(words + lane, first + 2 * lane, sizeof(T));
      return add_quads(sum, words, quad);
    } else {
      return add_quads(sum, panel + term * kLine<T> + vector * kLanes<T>, quad);
    }
  }

  static RNNKIT_INLINE Vec<T> measure(const RowBlocks<T>& blocks, T* /*offsets*/) {
    return find_scales(blocks, kMost);
  }

  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T /*offset*/, T* header,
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
    finish_header(header, sum_of_lanes(total), T{0});
  }
};

template <class Arithmetic, class T>
void pack_int8_lhs(const Unpacked<T>& from, Matrix<T> to) {
  constexpr Packing kPacking = Arithmetic::kPacking;
  quantise_lhs<Arithmetic>(from, to);
  for (Index row = 0; kPacking.row_group == 2 && row < from.extent.rows; row += 2) {
    const Index next = row + 1 < from.extent.rows ? to.stride : 0;
    // From the end, since the row spreads out where it lies.
    for (Index term = kPacking.term_lines(from.extent.columns) - 2; term >= 0; term -= 2) {
      T* const block = to.row(row) + term / kBlockLines * kPacking.lhs_block() + kLine<T>;
      const T* const own = block + term % kBlockLines;
      const std::uint64_t both[] = {read<std::uint64_t>(own), read<std::uint64_t>(own + next)};
      std::memcpy(block + 2 * (term % kBlockLines), both, sizeof both);
    }
  }
}

template <class T, unsigned Features,
          class Arithmetic =
              std::conditional_t<(Features & ~kCpuInt8Matrices) != 0 || kHasExactQuads,
                                 Int8InQuads<T, Features>, Int8InPairs<T, Features>>>
inline constexpr Gemm<T> kInt8Gemm = {
    Arithmetic::kPacking, multiply<Arithmetic>,
    quantise_rhs_transposed<RoundWeightsToInt8<T>, T, (Features & kCpuInt8Matrices) != 0>,
    pack_int8_lhs<Arithmetic, T>, balance_features<T>};
