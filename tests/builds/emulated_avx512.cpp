// The kernels with AVX-512 emulated by SIMDe, so that a machine without it still tests that target.
// The real intrinsics come first, so that the aliases cannot rename their declarations.
#include <immintrin.h>

#include <Eigen/Core>
#include <cstring>

#define SIMDE_X86_AVX512F_ENABLE_NATIVE_ALIASES
#define SIMDE_X86_AVX512BW_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// SIMDe 0.7 lacks the masked moves. Like the real ones, these touch no lane outside the mask.
#ifndef _mm512_mask_storeu_ps
namespace {

template <class Vector, class T>
Vector load_masked(unsigned mask, const T* from) {
  Vector value{};
  for (unsigned lane = 0; mask != 0; ++lane, mask >>= 1U) {
    if ((mask & 1U) != 0) value[lane] = from[lane];
  }
  return value;
}

template <class Vector, class T>
void store_masked(T* to, unsigned mask, Vector value) {
  for (unsigned lane = 0; mask != 0; ++lane, mask >>= 1U) {
    if ((mask & 1U) != 0) to[lane] = value[lane];
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#define _mm512_maskz_loadu_ps load_masked<simde__m512>
#define _mm512_maskz_loadu_pd load_masked<simde__m512d>
#define _mm512_mask_storeu_ps store_masked
#define _mm512_mask_storeu_pd store_masked
// NOLINTEND(readability-identifier-naming)
#endif

// It lacks this conversion too. The kernels use it with every lane set.
#ifndef _mm512_maskz_cvtph_ps
namespace {

__attribute__((target("f16c"))) simde__m512 widen_halves(unsigned /*mask*/, __m256i halves) {
  const __m256 parts[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                          _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
  return simde_mm512_loadu_ps(parts);
}

}  // namespace

#define _mm512_maskz_cvtph_ps widen_halves  // NOLINT(readability-identifier-naming)
#endif

// And its alias for this one takes the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16  // NOLINT(readability-identifier-naming)

// And it lacks these.
namespace {

using Int32s = int __attribute__((vector_size(64)));
using Int16s = short __attribute__((vector_size(64)));
using Uint16s = unsigned short __attribute__((vector_size(64)));
using Uint32s = unsigned __attribute__((vector_size(64)));

simde__m512i round_to_int32s(unsigned /*mask*/, simde__m512 values) {
  __m256 halves[2];
  std::memcpy(halves, &values, sizeof halves);
  const __m256i rounded[] = {_mm256_cvtps_epi32(halves[0]), _mm256_cvtps_epi32(halves[1])};
  return simde_mm512_loadu_si512(rounded);
}

template <class Element, class Result>
Result narrow_lanes(unsigned /*mask*/, simde__m512i values) {
  Element elements[16];
  for (int lane = 0; lane < 16; ++lane) elements[lane] = static_cast<Element>(Int32s(values)[lane]);
  Result result;
  std::memcpy(&result, elements, sizeof result);
  return result;
}

simde__m512 shuffled_quarters(unsigned /*mask*/, simde__m512 a, simde__m512 b, int order) {
  simde__m512 result;
  for (int lane = 0; lane < 16; ++lane)
    result[lane] = (lane < 8 ? a : b)[(order >> lane / 4 * 2 & 3) * 4 + lane % 4];
  return result;
}

// The emulated CPU has VNNI, which the kernels write in assembly.
Int32s add_pairs_vnni(Int32s sum, Int32s a, Int32s b) {
  return Int32s(Uint32s(sum) + Uint32s(simde_mm512_madd_epi16(simde__m512i(a), simde__m512i(b))));
}

Int32s add_quads_vnni(Int32s sum, Int32s unsigned_bytes, Int32s signed_bytes) {
  const auto a = Uint16s(unsigned_bytes);
  sum = add_pairs_vnni(sum, Int32s(a & 0xFF), Int32s(Int16s(Uint16s(signed_bytes) << 8) >> 8));
  return add_pairs_vnni(sum, Int32s(a >> 8), Int32s(Int16s(signed_bytes) >> 8));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#undef _mm512_maskz_shuffle_f32x4
#define _mm512_maskz_shuffle_f32x4 shuffled_quarters
#undef _mm512_maskz_sqrt_ps
#define _mm512_maskz_sqrt_ps(mask, value) simde_mm512_sqrt_ps(value)
#undef _mm512_maskz_cvtps_epi32
#undef _mm512_maskz_cvtepi32_epi8
#undef _mm512_maskz_cvtepi32_epi16
#define _mm512_maskz_cvtps_epi32 round_to_int32s
#define _mm512_maskz_cvtepi32_epi8 narrow_lanes<char, __m128i>
#define _mm512_maskz_cvtepi32_epi16 narrow_lanes<short, __m256i>
// NOLINTEND(readability-identifier-naming)

#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(float);
RNNKIT_INSTANTIATE(double);
