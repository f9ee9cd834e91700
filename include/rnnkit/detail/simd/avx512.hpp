// The vector vocabulary on AVX-512 F and BW. portable.hpp says what each word means.
//
// With RNNKIT_EMULATE_AVX512 the includer supplies the intrinsics, as the tests do with SIMDe.
#pragma once

#include "rnnkit/detail/simd/avx2.hpp"

#ifdef RNNKIT_EMULATE_AVX512
#define RNNKIT_AVX512_FEATURES RNNKIT_AVX2_FEATURES
#else
#define RNNKIT_AVX512_FEATURES "avx512f,avx512bw,avx2,fma,f16c"
#endif

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
RNNKIT_TARGET_BEGIN(RNNKIT_AVX512_FEATURES)
namespace avx512 {

inline constexpr int kVectorBytes = 64;
inline constexpr int kAccumulators = 24;

#include "rnnkit/detail/simd/native_vectors.inc"

RNNKIT_INLINE Floats splat(float value) { return _mm512_set1_ps(value); }
RNNKIT_INLINE Doubles splat(double value) { return _mm512_set1_pd(value); }
RNNKIT_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
RNNKIT_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }

// The unmasked forms of these compile to the same, but GCC 12 warns of their undefined operand.
// Given a NaN, max and min return their second operand.
RNNKIT_INLINE Floats max(Floats value, Floats bound) {
  return _mm512_maskz_max_ps(0xFFFF, bound, value);
}
RNNKIT_INLINE Doubles max(Doubles value, Doubles bound) {
  return _mm512_maskz_max_pd(0xFF, bound, value);
}
RNNKIT_INLINE Floats min(Floats value, Floats bound) {
  return _mm512_maskz_min_ps(0xFFFF, bound, value);
}
RNNKIT_INLINE Doubles min(Doubles value, Doubles bound) {
  return _mm512_maskz_min_pd(0xFF, bound, value);
}
RNNKIT_INLINE Floats nearest(Floats value) {
  return _mm512_maskz_roundscale_ps(0xFFFF, value, avx2::kToNearest);
}
RNNKIT_INLINE Doubles nearest(Doubles value) {
  return _mm512_maskz_roundscale_pd(0xFF, value, avx2::kToNearest);
}

inline constexpr bool kHasLdexp = true;
template <class T>
RNNKIT_INLINE Vec<T> ldexp(Vec<T> value, Vec<T> n) {
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_maskz_scalef_ps(0xFFFF, value, n);
  } else {
    return _mm512_maskz_scalef_pd(0xFF, value, n);
  }
}

RNNKIT_INLINE Floats sqrt(Floats value) { return _mm512_maskz_sqrt_ps(0xFFFF, value); }
RNNKIT_INLINE Doubles sqrt(Doubles value) { return _mm512_maskz_sqrt_pd(0xFF, value); }

template <int Half>
RNNKIT_INLINE avx2::Floats half_of(Floats value) {
  return _mm256_castpd_ps(_mm512_maskz_extractf64x4_pd(0xFF, _mm512_castps_pd(value), Half));
}

RNNKIT_INLINE Floats upper_half(Floats value) {
  return _mm512_maskz_shuffle_f32x4(0xFFFF, value, value, _MM_SHUFFLE(3, 2, 3, 2));
}

RNNKIT_INLINE float max_of_lanes(Floats value) {
  return avx2::max_of_lanes(avx2::max(half_of<0>(value), half_of<1>(value)));
}
RNNKIT_INLINE float sum_of_lanes(Floats value) {
  return avx2::sum_of_lanes(half_of<0>(value) + half_of<1>(value));
}

RNNKIT_INLINE Floats widen(const Float16* columns, int /*vector*/) {
  return _mm512_maskz_cvtph_ps(0xFFFF, avx2::load_256(columns));
}

RNNKIT_INLINE Floats widen(const BFloat16* columns, int /*vector*/) {
  constexpr FloatBits kShifts = {16, 16, 16, 16, 16, 16, 16, 16};
  const __m512i twice = _mm512_maskz_broadcast_i64x4(0xFF, avx2::load_256(columns));
  return as<Floats>((as<FloatBits>(twice) << kShifts) & 0xFFFF0000U);
}

RNNKIT_INLINE __m512i to_int32s(Floats value) { return _mm512_maskz_cvtps_epi32(0xFFFF, value); }

RNNKIT_INLINE void store_bytes(void* to, Floats integers) {
  _mm_storeu_si128(static_cast<__m128i*>(to),
                   _mm512_maskz_cvtepi32_epi8(0xFFFF, to_int32s(integers)));
}

RNNKIT_INLINE void store_int16s(void* to, Floats values) {
  _mm256_storeu_si256(static_cast<__m256i*>(to),
                      _mm512_maskz_cvtepi32_epi16(0xFFFF, to_int32s(values)));
}

RNNKIT_INLINE void store_pairs(void* to, Floats first, Floats second) {
  const auto low = as<FloatBits>(to_int32s(first));
  const auto high = as<FloatBits>(to_int32s(second));
  _mm512_storeu_si512(to, reinterpret_cast<__m512i>((low & 0xFFFFU) | high << 16));
}

using Int16Variants = Variants<kCpuAvx512Vnni>;
using Int8Variants = Int16Variants;

// As in avx2.hpp, VNNI is written in assembly. Under emulation the includer supplies it too.
#ifndef RNNKIT_EMULATE_AVX512
RNNKIT_INLINE Int32s add_pairs_vnni(Int32s sum, Int32s a, Int32s b) {
  asm("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

RNNKIT_INLINE Int32s add_quads_vnni(Int32s sum, Int32s unsigned_bytes, Int32s signed_bytes) {
  asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
  return sum;
}
#endif

template <bool Vnni>
RNNKIT_INLINE Int32s add_pairs(Int32s sum, Int32s a, Int32s b) {
  if constexpr (Vnni) return add_pairs_vnni(sum, a, b);
  return wrapping_add(sum, as<Int32s>(_mm512_madd_epi16(reinterpret_cast<__m512i>(a),
                                                        reinterpret_cast<__m512i>(b))));
}

RNNKIT_INLINE Int32s add_quads(Int32s sum, const void* weights, const LhsQuad* quad) {
  const __m512i pairs = _mm512_maddubs_epi16(_mm512_loadu_si512(weights),
                                             _mm512_set1_epi32(read<std::int32_t>(quad->bytes)));
  const __m512i multipliers = _mm512_set1_epi32(read<std::int32_t>(quad->multipliers));
  return sum + as<Int32s>(_mm512_madd_epi16(pairs, multipliers));
}

RNNKIT_INLINE void store_quads(LhsQuad* row, Index k, Floats bytes, Floats multipliers) {
  avx2::store_quads(row, k, half_of<0>(bytes), half_of<0>(multipliers));
  avx2::store_quads(row, k + avx2::kLanes<float>, half_of<1>(bytes), half_of<1>(multipliers));
}

RNNKIT_INLINE Floats load_first(const float* from, Index count) {
  return _mm512_maskz_loadu_ps(static_cast<std::uint16_t>((1U << count) - 1), from);
}
RNNKIT_INLINE Doubles load_first(const double* from, Index count) {
  return _mm512_maskz_loadu_pd(static_cast<std::uint8_t>((1U << count) - 1), from);
}
RNNKIT_INLINE void store_first(float* to, Floats value, Index count) {
  _mm512_mask_storeu_ps(to, static_cast<std::uint16_t>((1U << count) - 1), value);
}
RNNKIT_INLINE void store_first(double* to, Doubles value, Index count) {
  _mm512_mask_storeu_pd(to, static_cast<std::uint8_t>((1U << count) - 1), value);
}

template <int Order>
RNNKIT_INLINE Floats shuffle_quarters(Floats a, Floats b) {
  return _mm512_maskz_shuffle_f32x4(0xFFFF, a, b, Order);
}

/// Transposes the quarters of four registers, which are `Step` apart in both arrays.
template <Index Step, class V>
RNNKIT_INLINE void transpose_quarters(const V* from, V* to) {
  constexpr int kEven = _MM_SHUFFLE(2, 0, 2, 0), kOdd = _MM_SHUFFLE(3, 1, 3, 1);
  Floats even[2], odd[2];
  RNNKIT_UNROLL
  for (Index pair = 0; pair < 2; ++pair) {
    const auto a = as<Floats>(from[2 * pair * Step]);
    const auto b = as<Floats>(from[(2 * pair + 1) * Step]);
    even[pair] = shuffle_quarters<kEven>(a, b);
    odd[pair] = shuffle_quarters<kOdd>(a, b);
  }
  to[0] = as<V>(shuffle_quarters<kEven>(even[0], even[1]));
  to[Step] = as<V>(shuffle_quarters<kEven>(odd[0], odd[1]));
  to[2 * Step] = as<V>(shuffle_quarters<kOdd>(even[0], even[1]));
  to[3 * Step] = as<V>(shuffle_quarters<kOdd>(odd[0], odd[1]));
}

/// Transposes the pairs of doubles in each quarter of two registers.
template <class V>
RNNKIT_INLINE void transpose_pairs(V a, V b, V* to) {
  const auto first = as<Doubles>(a), second = as<Doubles>(b);
  to[0] = as<V>(_mm512_maskz_unpacklo_pd(0xFF, first, second));
  to[1] = as<V>(_mm512_maskz_unpackhi_pd(0xFF, first, second));
}

// First within the quarters, and then the quarters themselves.
RNNKIT_INLINE void load_transposed(Matrix<const float> from, Floats (&columns)[16]) {
  Floats within[16];
  RNNKIT_UNROLL
  for (int i = 0; i < 16; i += 4) {
    const Floats a = load(from.row(i)), b = load(from.row(i + 1));
    const Floats c = load(from.row(i + 2)), d = load(from.row(i + 3));
    transpose_pairs<Floats>(_mm512_maskz_unpacklo_ps(0xFFFF, a, b),
                            _mm512_maskz_unpacklo_ps(0xFFFF, c, d), within + i);
    transpose_pairs<Floats>(_mm512_maskz_unpackhi_ps(0xFFFF, a, b),
                            _mm512_maskz_unpackhi_ps(0xFFFF, c, d), within + i + 2);
  }
  RNNKIT_UNROLL
  for (int i = 0; i < 4; ++i) transpose_quarters<4>(within + i, columns + i);
}

RNNKIT_INLINE void load_transposed(Matrix<const double> from, Doubles (&columns)[8]) {
  Doubles within[8];
  RNNKIT_UNROLL
  for (int i = 0; i < 8; i += 2)
    transpose_pairs(load(from.row(i)), load(from.row(i + 1)), within + i);
  RNNKIT_UNROLL
  for (int i = 0; i < 2; ++i) transpose_quarters<2>(within + i, columns + i);
}

// Into memory, wider squares would gain nothing and leave more at the edges.
using avx2::kSquareSide;
using avx2::transpose_square;

}  // namespace avx512
RNNKIT_TARGET_END
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
