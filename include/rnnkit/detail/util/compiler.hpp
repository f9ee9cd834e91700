// What the library asks of the compiler, spelled once.
#pragma once

#if __cplusplus < 201703L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#error "rnnkit needs C++17 or later: compile with -std=c++17"
#endif
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 9
#error "rnnkit needs GCC 9 or later"
#endif

#include "rnnkit/detail/util/abi.hpp"

// For a user of the compiled library, the headers only declare what the library has.
#if defined(RNNKIT_COMPILED) && !defined(RNNKIT_IMPLEMENTATION)
#define RNNKIT_HAS_DEFINITIONS 0
#else
#define RNNKIT_HAS_DEFINITIONS 1
#endif

#define RNNKIT_PRAGMA(text) _Pragma(#text)

// Attributes, vector types and assembly as GCC has them. clang-cl has them too, without __GNUC__.
#if defined(__GNUC__) || defined(__clang__)
#define RNNKIT_GNU_EXTENSIONS 1
#else
#define RNNKIT_GNU_EXTENSIONS 0
#endif

#if RNNKIT_GNU_EXTENSIONS
#define RNNKIT_INLINE inline __attribute__((always_inline))
#define RNNKIT_NOINLINE __attribute__((noinline))
#define RNNKIT_COLD __attribute__((cold, noinline))
#ifdef __MINGW32__  // It has two kinds of printf, and <cstdio> names the one in use.
#define RNNKIT_PRINTF_KIND __MINGW_PRINTF_FORMAT
#else
#define RNNKIT_PRINTF_KIND printf
#endif
#define RNNKIT_PRINTF(position) \
  __attribute__((format(RNNKIT_PRINTF_KIND, position, (position) + 1)))
// At -O2, GCC keeps an array of vectors in registers only if every loop over it is unrolled.
#define RNNKIT_UNROLL RNNKIT_PRAGMA(GCC unroll 32)
#define RNNKIT_UNROLL_TWICE RNNKIT_PRAGMA(GCC unroll 2)
#else
#ifdef _MSC_VER
#define RNNKIT_INLINE __forceinline
#define RNNKIT_NOINLINE __declspec(noinline)
#else
#define RNNKIT_INLINE inline
#define RNNKIT_NOINLINE
#endif
#define RNNKIT_COLD RNNKIT_NOINLINE
#define RNNKIT_PRINTF(position)
#define RNNKIT_UNROLL
#define RNNKIT_UNROLL_TWICE
#endif

// Functions between the two may use `features`, whatever the caller's flags. Include no standard
// header there, and write no lambda or OpenMP region: they do not inherit the target everywhere.
// Open RNNKIT_ABI before: from GCC 14 on, the region defines the macros that it is named from.
#if defined(__clang__)
#define RNNKIT_TARGET_BEGIN(features) \
  RNNKIT_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define RNNKIT_TARGET_END RNNKIT_PRAGMA(clang attribute pop)
#else
#define RNNKIT_TARGET_BEGIN(features) \
  RNNKIT_PRAGMA(GCC push_options) RNNKIT_PRAGMA(GCC target(features))
#define RNNKIT_TARGET_END RNNKIT_PRAGMA(GCC pop_options)
#endif

#if defined(__x86_64__) && RNNKIT_GNU_EXTENSIONS
#define RNNKIT_X86_TARGETS 1
#else
#define RNNKIT_X86_TARGETS 0
#endif

#if defined(_M_X64) && !RNNKIT_GNU_EXTENSIONS && !defined(__AVX2__)
#pragma message("rnnkit: this compiler gets only SSE2 kernels. See docs/library.md.")
#endif

#if defined(__aarch64__) && defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN)
#define RNNKIT_NEON_TARGET 1
#else
#define RNNKIT_NEON_TARGET 0
#endif

// WebAssembly cannot choose at run time: a module with SIMD128 needs an engine that has it.
#ifdef __wasm_simd128__
#define RNNKIT_SIMD128_TARGET 1
#else
#define RNNKIT_SIMD128_TARGET 0
#endif
