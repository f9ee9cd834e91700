// The vector vocabulary on AVX2 with FMA, and the F16C that every such CPU has.
// portable.hpp says what each word means.
#pragma once

#include <immintrin.h>

// Before version 19, clang-cl's <immintrin.h> leaves out whatever the caller's flags do not enable.
#if defined(_MSC_VER) && defined(__clang__)
// clang-format off
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#include <avx512fintrin.h>
#include <avx512bwintrin.h>
// clang-format on
#endif

#include "rnnkit/detail/simd/types.hpp"
#include "rnnkit/detail/util/cpu.hpp"

#define RNNKIT_AVX2_FEATURES "avx2,fma,f16c"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
RNNKIT_TARGET_BEGIN(RNNKIT_AVX2_FEATURES)
namespace avx2 {

inline constexpr int kVectorBytes = 32;
inline constexpr int kAccumulators = 12;

#include "rnnkit/detail/simd/native_vectors.inc"

RNNKIT_INLINE Floats splat(float value) { return _mm256_set1_ps(value); }
RNNKIT_INLINE Doubles splat(double value) { return _mm256_set1_pd(value); }
RNNKIT_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
RNNKIT_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }

// Given a NaN, these instructions return their second operand.
RNNKIT_INLINE Floats max(Floats value, Floats bound) { return _mm256_max_ps(bound, value); }
RNNKIT_INLINE Doubles max(Doubles value, Doubles bound) { return _mm256_max_pd(bound, value); }
RNNKIT_INLINE Floats min(Floats value, Floats bound) { return _mm256_min_ps(bound, value); }
RNNKIT_INLINE Doubles min(Doubles value, Doubles bound) { return _mm256_min_pd(bound, value); }

inline constexpr int kToNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
RNNKIT_INLINE Floats nearest(Floats value) { return _mm256_round_ps(value, kToNearest); }
RNNKIT_INLINE Doubles nearest(Doubles value) { return _mm256_round_pd(value, kToNearest); }

RNNKIT_INLINE Floats sqrt(Floats value) { return _mm256_sqrt_ps(value); }
RNNKIT_INLINE Doubles sqrt(Doubles value) { return _mm256_sqrt_pd(value); }

RNNKIT_INLINE float max_of_lanes(Floats value) {
  __m128 four = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
  four = _mm_max_ps(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(_mm_max_ps(four, _mm_movehdup_ps(four)));
}

RNNKIT_INLINE float sum_of_lanes(Floats value) {
  __m128 four = _mm_add_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
  four = _mm_add_ps(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(_mm_add_ps(four, _mm_movehdup_ps(four)));
}

RNNKIT_INLINE __m256i load_256(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

RNNKIT_INLINE Floats widen(const Float16* columns, int vector) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(columns) + vector));
}

RNNKIT_INLINE void store_bytes(void* to, Floats integers) {
  const __m256i words = _mm256_and_si256(_mm256_cvtps_epi32(integers), _mm256_set1_epi32(0xFF));
  const __m128i shorts =
      _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
  _mm_storel_epi64(static_cast<__m128i*>(to), _mm_packus_epi16(shorts, shorts));
}

RNNKIT_INLINE void store_int16s(void* to, Floats values) {
  const __m256i words = _mm256_cvtps_epi32(values);
  _mm_storeu_si128(static_cast<__m128i*>(to), _mm_packs_epi32(_mm256_castsi256_si128(words),
                                                              _mm256_extracti128_si256(words, 1)));
}

RNNKIT_INLINE void store_pairs(void* to, Floats first, Floats second) {
  const __m256i high = _mm256_slli_epi32(_mm256_cvtps_epi32(second), 16);
  _mm256_storeu_si256(static_cast<__m256i*>(to),
                      _mm256_blend_epi16(_mm256_cvtps_epi32(first), high, 0xAA));
}

using Int16Variants = Variants<kCpuAvxVnni>;
using Int8Variants = Int16Variants;

// Has the assembler set `name` to the number of an operand's register, up to an .endif and .endr.
#define RNNKIT_WITH_REGISTER(name, operand)  \
  ".irp " name                               \
  ",0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" \
  ".ifc " operand ",{%%|}ymm\\" name "\n"

/// An instruction of AVX-VNNI, VEX.256.66.0F38.W0 with this opcode. It is in assembly, so that its
/// tiles need no target region of their own; and in bytes, because binutils before 2.36 lacks it.
template <int Opcode>
RNNKIT_INLINE Int32s vnni(Int32s sum, Int32s a, Int32s b) {
  // clang-format off
  asm(RNNKIT_WITH_REGISTER("sum", "%0") RNNKIT_WITH_REGISTER("a", "%1") RNNKIT_WITH_REGISTER("b", "%2")
      ".byte 0xC4, 0xE2 - (\\sum >> 3 << 7) - (\\b >> 3 << 5), 0x7D - (\\a << 3)\n"
      ".byte %c3, 0xC0 + ((\\sum & 7) << 3) + (\\b & 7)\n"
      ".endif\n.endr\n.endif\n.endr\n.endif\n.endr"
      : "+x"(sum) : "x"(a), "x"(b), "i"(Opcode));
  // clang-format on
  return sum;
}

template <bool Vnni>
RNNKIT_INLINE Int32s add_pairs(Int32s sum, Int32s a, Int32s b) {
  constexpr int kVpdpwssd = 0x52;
  if constexpr (Vnni) return vnni<kVpdpwssd>(sum, a, b);
  return wrapping_add(sum, as<Int32s>(_mm256_madd_epi16(reinterpret_cast<__m256i>(a),
                                                        reinterpret_cast<__m256i>(b))));
}

RNNKIT_INLINE Int32s add_quads_vnni(Int32s sum, Int32s unsigned_bytes, Int32s signed_bytes) {
  constexpr int kVpdpbusd = 0x50;
  return vnni<kVpdpbusd>(sum, unsigned_bytes, signed_bytes);
}

RNNKIT_INLINE Int32s add_quads(Int32s sum, const void* weights, const LhsQuad* quad) {
  const __m256i pairs =
      _mm256_maddubs_epi16(load_256(weights), _mm256_set1_epi32(read<std::int32_t>(quad->bytes)));
  const __m256i multipliers = _mm256_set1_epi32(read<std::int32_t>(quad->multipliers));
  return sum + as<Int32s>(_mm256_madd_epi16(pairs, multipliers));
}

RNNKIT_INLINE void store_quads(LhsQuad* row, Index k, Floats bytes, Floats multipliers) {
  // With every other lane zero, the multipliers narrow to bytes that read as int16.
  const __m256i one_a_pair = _mm256_srli_epi64(_mm256_cvtps_epi32(multipliers), 32);
  const __m256i shorts = _mm256_packs_epi32(_mm256_cvtps_epi32(bytes), one_a_pair);
  const __m128i quads =
      _mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(row + k / kQuad), quads);
}

// The loads put rows from both halves of the square in one register, so no shuffle crosses halves.
RNNKIT_INLINE void load_transposed(Matrix<const float> from, Floats (&columns)[8]) {
  RNNKIT_UNROLL
  for (int column = 0; column < 8; column += 4) {
    __m256 rows[4];
    RNNKIT_UNROLL
    for (int i = 0; i < 4; ++i) {
      rows[i] = _mm256_set_m128(_mm_loadu_ps(from.row(i + 4) + column),
                                _mm_loadu_ps(from.row(i) + column));
    }
    const __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
    const __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
    const __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    const __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    columns[column + 0] = _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(1, 0, 1, 0));
    columns[column + 1] = _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(3, 2, 3, 2));
    columns[column + 2] = _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(1, 0, 1, 0));
    columns[column + 3] = _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(3, 2, 3, 2));
  }
}

RNNKIT_INLINE void load_transposed(Matrix<const double> from, Doubles (&columns)[4]) {
  RNNKIT_UNROLL
  for (int column = 0; column < 4; column += 2) {
    const __m256d rows02 =
        _mm256_set_m128d(_mm_loadu_pd(from.row(2) + column), _mm_loadu_pd(from.row(0) + column));
    const __m256d rows13 =
        _mm256_set_m128d(_mm_loadu_pd(from.row(3) + column), _mm_loadu_pd(from.row(1) + column));
    columns[column + 0] = _mm256_unpacklo_pd(rows02, rows13);
    columns[column + 1] = _mm256_unpackhi_pd(rows02, rows13);
  }
}

// A masked store takes longer than single lanes do on AMD's cores.
#include "rnnkit/detail/simd/unmasked.inc"

}  // namespace avx2
RNNKIT_TARGET_END
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
