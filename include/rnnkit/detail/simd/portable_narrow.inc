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
  constexpr Index kWords = kPanelWidth<float> / 2;
  const int first = vector * kFloatLanes;
  LaneBits bits;
  for (int lane = 0; lane < kFloatLanes; ++lane) {
    const auto word = read<std::uint32_t>(columns + (first + lane) % kWords * 2);
    bits.lanes[lane] = first + lane < kWords ? word << 16 : word & 0xFFFF0000U;
  }
  return bits.floats();
}

#if defined(__aarch64__) && defined(EIGEN_VECTORIZE_NEON)
RNNKIT_INLINE Vec<float> widen(const Float16* columns, int vector) {
  return {vcvt_f32_f16(read<float16x4_t>(columns + Index{vector} * kFloatLanes))};
}
#else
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
  return with_sign_of(sign, if_at_most(value, least_normal, value + value - least_normal, value));
}
#endif

/// Exchanges lanes 0 and 1, 2 and 3, and so on.
RNNKIT_INLINE Vec<float> swap_neighbours(Vec<float> value) {
  float lanes[kFloatLanes];
  float swapped[kFloatLanes];
  store(lanes, value);
  for (int lane = 0; lane < kFloatLanes; ++lane) swapped[lane] = lanes[(lane ^ 1) % kFloatLanes];
  return load(swapped);
}

/// Stores whole numbers in a row of LeftQuads, from value k on. NaN gives some byte.
RNNKIT_INLINE void store_quads(LeftQuad* row, Index k, Vec<float> bytes, Vec<float> multipliers) {
  constexpr float kToLowBits = 0x1.8p23F;  // Adding it leaves a whole number in the lowest bits.
  constexpr std::uint32_t kMultiplierBits = 31;  // So that not even a NaN can overflow a sum.
  float lanes[2][kFloatLanes];
  store(lanes[0], bytes + splat(kToLowBits));
  store(lanes[1], multipliers + splat(kToLowBits));
  for (int lane = 0; lane < kFloatLanes; ++lane, ++k) {
    const auto byte = static_cast<std::int8_t>(bits_of(lanes[0][lane]));
    const auto multiplier = static_cast<std::int16_t>(bits_of(lanes[1][lane]) & kMultiplierBits);
    LeftQuad& quad = row[k / kQuad];
    std::memcpy(quad.bytes + k % kQuad, &byte, sizeof byte);
    std::memcpy(quad.multipliers + k % kQuad / 2, &multiplier, sizeof multiplier);
  }
}

/// A register of int32, with -.
struct Wholes {
  std::int32_t lanes[kFloatLanes];

  RNNKIT_INLINE Wholes operator-(Wholes other) const {
    for (int lane = 0; lane < kFloatLanes; ++lane)
      other.lanes[lane] = lanes[lane] - other.lanes[lane];
    return other;
  }
};

RNNKIT_INLINE Wholes splat_whole(std::int32_t value) {
  Wholes all;
  for (std::int32_t& lane : all.lanes) lane = value;
  return all;
}

RNNKIT_INLINE Vec<float> to_floats(Wholes value) {
  float lanes[kFloatLanes];
  for (int lane = 0; lane < kFloatLanes; ++lane)
    lanes[lane] = static_cast<float>(value.lanes[lane]);
  return load(lanes);
}

/// Adds to each lane the dot product of its four uint8 `weights` with the LeftQuad at `quad`.
RNNKIT_INLINE Wholes add_quads(Wholes sum, const void* weights, const LeftQuad* quad) {
  const auto left = read<LeftQuad>(quad);
  const auto words = read<Wholes>(weights);
  Vec<float> dot = splat(0.0F);  // Below 2^24, so exact.
  RNNKIT_UNROLL
  for (int k = 0; k < kQuad; ++k) {
    Wholes bytes;
    for (int lane = 0; lane < kFloatLanes; ++lane)
      bytes.lanes[lane] = words.lanes[lane] >> 8 * k & 0xFF;
    const int value = left.bytes[k] * left.multipliers[k / 2];
    dot = fma(splat(static_cast<float>(value)), to_floats(bytes), dot);
  }
  float lanes[kFloatLanes];
  store(lanes, dot);
  for (int lane = 0; lane < kFloatLanes; ++lane)
    sum.lanes[lane] += static_cast<std::int32_t>(lanes[lane]);
  return sum;
}
