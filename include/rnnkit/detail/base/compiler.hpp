// What the library asks of the compiler, spelled once.
#pragma once

// Two files built with different -m flags compile the same inline function to different
// instructions, and the linker keeps either. So functions live in an inline namespace that is named
// from the flags, and the members of public types, which cannot, are always inlined. For the same
// reason, no floating-point value goes through a standard algorithm such as std::min or std::fill.
#ifndef RNNKIT_ABI
#if defined(__AVX512F__)
#define RNNKIT_ABI built_for_avx512
#elif defined(__AVX2__) && defined(__FMA__)
#define RNNKIT_ABI built_for_avx2_fma
#elif defined(__AVX2__)
#define RNNKIT_ABI built_for_avx2
#elif defined(__FMA__)
#define RNNKIT_ABI built_for_fma
#elif defined(__AVX__)
#define RNNKIT_ABI built_for_avx
#elif defined(__SSE4_1__)
#define RNNKIT_ABI built_for_sse4
#elif defined(__ARM_FEATURE_SVE)
#define RNNKIT_ABI built_for_sve
#else
#define RNNKIT_ABI built_for_baseline
#endif
#endif

#define RNNKIT_PRAGMA(text) _Pragma(#text)

#if defined(__GNUC__) || defined(__clang__)
#define RNNKIT_INLINE inline __attribute__((always_inline))
#define RNNKIT_NOINLINE __attribute__((noinline))
#define RNNKIT_COLD __attribute__((cold, noinline))
// At -O2, GCC keeps an array of vectors in registers only if every loop over it is unrolled.
#define RNNKIT_UNROLL RNNKIT_PRAGMA(GCC unroll 32)
#define RNNKIT_UNROLL_TWICE RNNKIT_PRAGMA(GCC unroll 2)
#else
#define RNNKIT_INLINE inline
#define RNNKIT_NOINLINE
#define RNNKIT_COLD
#define RNNKIT_UNROLL
#define RNNKIT_UNROLL_TWICE
#endif

// Functions between the two may use `features`, whatever the caller's flags. Include no standard
// header there, and write no lambda or OpenMP region: they do not inherit the target everywhere.
#if defined(__clang__)
#define RNNKIT_TARGET_BEGIN(features) \
  RNNKIT_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define RNNKIT_TARGET_END RNNKIT_PRAGMA(clang attribute pop)
#else
#define RNNKIT_TARGET_BEGIN(features) \
  RNNKIT_PRAGMA(GCC push_options) RNNKIT_PRAGMA(GCC target(features))
#define RNNKIT_TARGET_END RNNKIT_PRAGMA(GCC pop_options)
#endif

#if defined(__x86_64__) && defined(__GNUC__)
#define RNNKIT_X86_TARGETS 1
#else
#define RNNKIT_X86_TARGETS 0
#endif
