// The portable target's words for narrow weights. Eigen's packets cannot do these everywhere, so
// they are loops over lanes, for the compiler to vectorise.

inline constexpr int kFloatLanes = kLanes<float>;

/// The bits of a register of floats.
struct LaneBits {
  std::uint32_t lanes[kFloatLanes];

  RNNKIT_INLINE Vec<float> floats() const {
    float values[kFloatLanes];
    std::memcpy(values, lanes, sizeof values);
    return load(values);
  }
};

/// One register of a panel's columns at some k, exactly.
RNNKIT_INLINE Vec<float> widen(const BFloat16* columns, int vector) {
  constexpr Index kWords = kLine<float> / 2;
  const int first = vector * kFloatLanes;
  LaneBits bits;
  for (int lane = 0; lane < kFloatLanes; ++lane) {
    const auto word = read<std::uint32_t>(columns + (first + lane) % kWords * 2);
    bits.lanes[lane] = first + lane < kWords ? word << 16 : word & 0xFFFF0000U;
  }
  return bits.floats();
}

/// Each half in the top of a lane.
RNNKIT_INLINE LaneBits spread(const Float16* halves) {
#ifdef __GNUC__  // GCC does not vectorise the loop.
  using Halves = std::uint16_t __attribute__((vector_size(sizeof(LaneBits) / 2)));
  using Words = std::uint32_t __attribute__((vector_size(sizeof(LaneBits))));
  const Words words = __builtin_convertvector(read<Halves>(halves), Words) << 16;
  return read<LaneBits>(&words);
#else
  LaneBits bits;
  for (int lane = 0; lane < kFloatLanes; ++lane)
    bits.lanes[lane] = static_cast<std::uint32_t>(halves[lane]) << 16;
  return bits;
#endif
}

RNNKIT_INLINE Vec<float> widen(const Float16* columns, int vector) {
  LaneBits bits = spread(columns + Index{vector} * kFloatLanes);
  const Vec<float> sign = bits.floats();
  // Five bits of exponent become eight, and the greatest stays the greatest, for infinity and NaN.
  // A multiplication then puts the bias right.
  constexpr std::uint32_t kToGreatest = (255U - 31) << kMantissaBits<float>;
  constexpr float kRebias = 0x1p-112F;
  for (std::uint32_t& lane : bits.lanes) lane = (lane << 1 >> 4) + kToGreatest;
  const Vec<float> value = bits.floats() * splat(kRebias);
  // A subnormal has been given a leading one, at half the least normal, that it does not have.
  const Vec<float> least_normal = splat(0x1p-14F);
  return with_sign_of(sign, select_le(value, least_normal, value + value - least_normal, value));
}

RNNKIT_INLINE float first_lane(Vec<float> value) { return eigen::pfirst(value.packet); }

/// Cut to 12 significant bits. Its square is exact, so a sum of squares has the same bits with and
/// without a fused multiply-add.
RNNKIT_INLINE Vec<float> leading_half(Vec<float> value) {
  return {eigen::pand(value.packet, splat(read<float>(&kLeadingHalf)).packet)};
}

RNNKIT_INLINE float max_of_lanes(Vec<float> value) { return eigen::predux_max(value.packet); }

/// Adds the upper half of the lanes to the lower, until one is left.
RNNKIT_INLINE float sum_of_lanes(Vec<float> value) {
  float lanes[kFloatLanes];
  store(lanes, value);
  for (int half = kFloatLanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
  }
  return lanes[0];
}

/// Each lane rounded to the nearest integer, in two's complement in its lowest 22 bits.
RNNKIT_INLINE LaneBits low_bits(Vec<float> value) {
  float lanes[kFloatLanes];
  store(lanes, value + splat(0x1.8p23F));
  return read<LaneBits>(lanes);
}

/// Stores the lowest byte of each of a register's integers. NaN gives some byte.
RNNKIT_INLINE void store_bytes(void* to, Vec<float> integers) {
  const LaneBits bits = low_bits(integers);
  for (int lane = 0; lane < kFloatLanes; ++lane)
    static_cast<unsigned char*>(to)[lane] = static_cast<unsigned char>(bits.lanes[lane]);
}

/// Rounds to nearest even. NaN gives some value.
RNNKIT_INLINE void store_int16s(void* to, Vec<float> values) {
  const LaneBits bits = low_bits(values);
  std::uint16_t shorts[kFloatLanes];
  for (int lane = 0; lane < kFloatLanes; ++lane)
    shorts[lane] = static_cast<std::uint16_t>(bits.lanes[lane]);
  std::memcpy(to, shorts, sizeof shorts);
}

/// As store_int16s(), with each lane of `first` followed by that of `second`.
RNNKIT_INLINE void store_pairs(void* to, Vec<float> first, Vec<float> second) {
  LaneBits pairs = low_bits(first);
  const LaneBits high = low_bits(second);
  for (int lane = 0; lane < kFloatLanes; ++lane)
    pairs.lanes[lane] = (pairs.lanes[lane] & 0xFFFFU) | high.lanes[lane] << 16;
  std::memcpy(to, &pairs, sizeof pairs);
}

/// Moves the upper half of the lanes down. Only a register as wide as a line needs it.
RNNKIT_INLINE Vec<float> upper_half(Vec<float> value) {
  float lanes[2 * kFloatLanes] = {};
  store(lanes, value);
  return load(lanes + kFloatLanes / 2);
}

/// Exchanges lanes 0 and 1, 2 and 3, and so on.
RNNKIT_INLINE Vec<float> swap_neighbours(Vec<float> value) {
  float lanes[kFloatLanes];
  float swapped[kFloatLanes];
  store(lanes, value);
  for (int lane = 0; lane < kFloatLanes; ++lane) swapped[lane] = lanes[(lane ^ 1) % kFloatLanes];
  return load(swapped);
}

/// Stores whole numbers in a row of LhsQuads, from value k on. NaN gives some byte.
RNNKIT_INLINE void store_quads(LhsQuad* row, Index k, Vec<float> bytes, Vec<float> multipliers) {
  constexpr std::uint32_t kMultiplierBits = 31;  // So that not even a NaN can overflow a sum.
  const LaneBits bits[] = {low_bits(bytes), low_bits(multipliers)};
  for (int lane = 0; lane < kFloatLanes; ++lane, ++k) {
    const auto byte = static_cast<std::int8_t>(bits[0].lanes[lane]);
    const auto multiplier = static_cast<std::int16_t>(bits[1].lanes[lane] & kMultiplierBits);
    LhsQuad& quad = row[k / kQuad];
    std::memcpy(quad.bytes + k % kQuad, &byte, sizeof byte);
    std::memcpy(quad.multipliers + k % kQuad / 2, &multiplier, sizeof multiplier);
  }
}

/// A register of int32, with -.
struct Int32s {
  std::int32_t lanes[kFloatLanes];

  RNNKIT_INLINE Int32s operator-(Int32s other) const {
    for (int lane = 0; lane < kFloatLanes; ++lane)
      other.lanes[lane] = lanes[lane] - other.lanes[lane];
    return other;
  }
};

RNNKIT_INLINE Int32s load_int32s(const float* from) { return read<Int32s>(from); }

RNNKIT_INLINE Int32s splat_int32(std::int32_t value) {
  Int32s all;
  for (std::int32_t& lane : all.lanes) lane = value;
  return all;
}

RNNKIT_INLINE Vec<float> to_floats(Int32s value) {
  float lanes[kFloatLanes];
  for (int lane = 0; lane < kFloatLanes; ++lane)
    lanes[lane] = static_cast<float>(value.lanes[lane]);
  return load(lanes);
}

/// Adds to each lane the dot product of its two int16 in `a` and in `b`. The sum wraps round.
template <bool Vnni>
RNNKIT_INLINE Int32s add_pairs(Int32s sum, Int32s a, Int32s b) {
#if defined(EIGEN_VECTORIZE_SSE2) && !defined(EIGEN_VECTORIZE_AVX)
  const __m128i sums =
      _mm_add_epi32(read<__m128i>(&sum), _mm_madd_epi16(read<__m128i>(&a), read<__m128i>(&b)));
  return read<Int32s>(&sums);
#else
  for (int lane = 0; lane < kFloatLanes; ++lane) {
    const int low =
        static_cast<std::int16_t>(a.lanes[lane]) * static_cast<std::int16_t>(b.lanes[lane]);
    const int high = (a.lanes[lane] >> 16) * (b.lanes[lane] >> 16);
    sum.lanes[lane] = static_cast<std::int32_t>(std::int64_t{sum.lanes[lane]} + low + high);
  }
  return sum;
#endif
}

/// Adds to each lane the dot product of its four stored `weights` with the LhsQuad at `quad`.
RNNKIT_INLINE Int32s add_quads(Int32s sum, const void* weights, const LhsQuad* quad) {
  constexpr int kSign = 128 - kInt8Zero;
  const auto lhs = read<LhsQuad>(quad);
  const auto words = read<Int32s>(weights);
  Vec<float> dot = splat(0.0F);  // Below 2^24, so exact.
  RNNKIT_UNROLL
  for (int k = 0; k < kQuad; ++k) {
    Int32s bytes;
    for (int lane = 0; lane < kFloatLanes; ++lane)
      bytes.lanes[lane] = ((words.lanes[lane] >> 8 * k & 0xFF) ^ kSign) - kSign;
    const int value = lhs.bytes[k] * lhs.multipliers[k / 2];
    dot = fma(splat(static_cast<float>(value)), to_floats(bytes), dot);
  }
  float lanes[kFloatLanes];
  store(lanes, dot);
  for (int lane = 0; lane < kFloatLanes; ++lane)
    sum.lanes[lane] += static_cast<std::int32_t>(lanes[lane]);
  return sum;
}
