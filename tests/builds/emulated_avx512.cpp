// The kernels with AVX-512 emulated by SIMDe, so that a machine without it still tests that target.
// The real intrinsics come first, so that the aliases cannot rename their declarations.
#include <immintrin.h>

#include <Eigen/Core>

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

#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(float);
RNNKIT_INSTANTIATE(double);
