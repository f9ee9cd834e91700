// The vector vocabulary on AVX-512 F and BW. portable.hpp says what each word means.
//
// With RNNKIT_EMULATE_AVX512 the includer supplies the intrinsics, as the tests do with SIMDe.
#pragma once

#include "rnnkit/detail/simd/avx2.hpp"

#ifdef RNNKIT_EMULATE_AVX512
RNNKIT_TARGET_BEGIN("avx2,fma,f16c")
#else
RNNKIT_TARGET_BEGIN("avx512f,avx512bw,avx2,fma,f16c")
#endif
namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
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
RNNKIT_INLINE Floats at_least(Floats value, Floats bound) {
  return _mm512_maskz_max_ps(0xFFFF, bound, value);
}
RNNKIT_INLINE Doubles at_least(Doubles value, Doubles bound) {
  return _mm512_maskz_max_pd(0xFF, bound, value);
}
RNNKIT_INLINE Floats at_most(Floats value, Floats bound) {
  return _mm512_maskz_min_ps(0xFFFF, bound, value);
}
RNNKIT_INLINE Doubles at_most(Doubles value, Doubles bound) {
  return _mm512_maskz_min_pd(0xFF, bound, value);
}
RNNKIT_INLINE Floats round(Floats value) {
  return _mm512_maskz_roundscale_ps(0xFFFF, value, avx2::kToNearest);
}
RNNKIT_INLINE Doubles round(Doubles value) {
  return _mm512_maskz_roundscale_pd(0xFF, value, avx2::kToNearest);
}

RNNKIT_INLINE Floats widen(const Float16* columns, int /*vector*/) {
  return _mm512_maskz_cvtph_ps(0xFFFF, avx2::load_256(columns));
}

RNNKIT_INLINE Floats widen(const BFloat16* columns, int /*vector*/) {
  constexpr FloatBits kShifts = {16, 16, 16, 16, 16, 16, 16, 16};
  const __m512i twice = _mm512_maskz_broadcast_i64x4(0xFF, avx2::load_256(columns));
  return reinterpret_cast<Floats>((reinterpret_cast<FloatBits>(twice) << kShifts) & 0xFFFF0000U);
}

RNNKIT_INLINE Wholes add_quads(Wholes sum, const void* weights, const LeftQuad* quad) {
  const __m512i pairs = _mm512_maddubs_epi16(_mm512_loadu_si512(weights),
                                             _mm512_set1_epi32(read<std::int32_t>(quad->bytes)));
  const __m512i multipliers = _mm512_set1_epi32(read<std::int32_t>(quad->multipliers));
  return sum + reinterpret_cast<Wholes>(_mm512_madd_epi16(pairs, multipliers));
}

RNNKIT_INLINE void store_quads(LeftQuad* row, Index k, Floats bytes, Floats multipliers) {
  float lanes[2][kLanes<float>];
  store(lanes[0], bytes);
  store(lanes[1], multipliers);
  RNNKIT_UNROLL
  for (int half = 0; half < kLanes<float>; half += avx2::kLanes<float>) {
    avx2::store_quads(row, k + half, avx2::load(lanes[0] + half), avx2::load(lanes[1] + half));
  }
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

// Transposing is bound by memory, so wider squares would gain nothing.
using avx2::kSquareSide;
using avx2::transpose_square;

#include "rnnkit/detail/kernels/table.inc"

}  // namespace avx512
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
RNNKIT_TARGET_END
