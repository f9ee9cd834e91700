// The vector vocabulary on AVX2 with FMA, and the F16C that every such CPU has.
// portable.hpp says what each word means.
#pragma once

#include <immintrin.h>

#include "rnnkit/detail/kernels/prelude.hpp"

RNNKIT_TARGET_BEGIN("avx2,fma,f16c")
namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace avx2 {

inline constexpr int kVectorBytes = 32;
inline constexpr int kAccumulators = 12;

#include "rnnkit/detail/simd/native_vectors.inc"

RNNKIT_INLINE Floats splat(float value) { return _mm256_set1_ps(value); }
RNNKIT_INLINE Doubles splat(double value) { return _mm256_set1_pd(value); }
RNNKIT_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
RNNKIT_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }

// Given a NaN, these instructions return their second operand.
RNNKIT_INLINE Floats at_least(Floats value, Floats bound) { return _mm256_max_ps(bound, value); }
RNNKIT_INLINE Doubles at_least(Doubles value, Doubles bound) { return _mm256_max_pd(bound, value); }
RNNKIT_INLINE Floats at_most(Floats value, Floats bound) { return _mm256_min_ps(bound, value); }
RNNKIT_INLINE Doubles at_most(Doubles value, Doubles bound) { return _mm256_min_pd(bound, value); }

inline constexpr int kToNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
RNNKIT_INLINE Floats round(Floats value) { return _mm256_round_ps(value, kToNearest); }
RNNKIT_INLINE Doubles round(Doubles value) { return _mm256_round_pd(value, kToNearest); }

RNNKIT_INLINE __m256i load_256(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

RNNKIT_INLINE Floats widen(const Float16* columns, int vector) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(columns) + vector));
}

RNNKIT_INLINE Floats widen(const BFloat16* columns, int vector) {
  const auto words = reinterpret_cast<FloatBits>(load_256(columns));
  return reinterpret_cast<Floats>(vector == 0 ? words << 16 : words & 0xFFFF0000U);
}

RNNKIT_INLINE Wholes add_quads(Wholes sum, const void* weights, const LeftQuad* quad) {
  const __m256i pairs =
      _mm256_maddubs_epi16(load_256(weights), _mm256_set1_epi32(read<std::int32_t>(quad->bytes)));
  const __m256i multipliers = _mm256_set1_epi32(read<std::int32_t>(quad->multipliers));
  return sum + reinterpret_cast<Wholes>(_mm256_madd_epi16(pairs, multipliers));
}

RNNKIT_INLINE void store_quads(LeftQuad* row, Index k, Floats bytes, Floats multipliers) {
  // With every other lane zero, the multipliers narrow to bytes that read as int16.
  const __m256i one_a_pair = _mm256_srli_epi64(_mm256_cvtps_epi32(multipliers), 32);
  const __m256i shorts = _mm256_packs_epi32(_mm256_cvtps_epi32(bytes), one_a_pair);
  const __m128i quads =
      _mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(row + k / kQuad), quads);
}

// Lane by lane, because a masked store takes longer than that on AMD's cores.
template <class T>
RNNKIT_INLINE Vec<T> load_first(const T* from, Index count) {
  Vec<T> value = {};
  RNNKIT_UNROLL
  for (int lane = 0; lane < kLanes<T> - 1; ++lane) {
    if (lane >= count) break;
    value[lane] = from[lane];
  }
  return value;
}

template <class T>
RNNKIT_INLINE void store_first(T* to, Vec<T> value, Index count) {
  RNNKIT_UNROLL
  for (int lane = 0; lane < kLanes<T> - 1; ++lane) {
    if (lane >= count) break;
    to[lane] = value[lane];
  }
}

template <class T>
inline constexpr int kSquareSide = kLanes<T>;

// The loads put rows from both halves of the square in one register, so no shuffle crosses halves.
RNNKIT_INLINE void transpose_square(Matrix<const float> from, Matrix<float> to) {
  RNNKIT_UNROLL
  for (int column = 0; column < 8; column += 4) {
    __m256 rows[4];
    RNNKIT_UNROLL
    for (int i = 0; i < 4; ++i) {
      rows[i] = _mm256_loadu2_m128(from.row(i + 4) + column, from.row(i) + column);
    }
    const __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
    const __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
    const __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    const __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    store(to.row(column + 0), _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(1, 0, 1, 0)));
    store(to.row(column + 1), _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(3, 2, 3, 2)));
    store(to.row(column + 2), _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(1, 0, 1, 0)));
    store(to.row(column + 3), _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(3, 2, 3, 2)));
  }
}

RNNKIT_INLINE void transpose_square(Matrix<const double> from, Matrix<double> to) {
  RNNKIT_UNROLL
  for (int column = 0; column < 4; column += 2) {
    const __m256d rows02 = _mm256_loadu2_m128d(from.row(2) + column, from.row(0) + column);
    const __m256d rows13 = _mm256_loadu2_m128d(from.row(3) + column, from.row(1) + column);
    store(to.row(column + 0), _mm256_unpacklo_pd(rows02, rows13));
    store(to.row(column + 1), _mm256_unpackhi_pd(rows02, rows13));
  }
}

#include "rnnkit/detail/kernels/table.inc"

}  // namespace avx2
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
RNNKIT_TARGET_END
