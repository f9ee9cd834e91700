// The inline namespaces that keep apart the code of files with different compiler flags.
//
// Two such files compile the same inline function to different instructions, and the linker keeps
// either. So functions live in a namespace that is named from the flags, and the members of public
// types, which cannot, are always inlined. For the same reason, no floating-point value goes
// through a standard algorithm such as std::min or std::fill. The recording of a custom cell is not
// kept apart, since the standard containers that it uses cannot be.
#pragma once

#include "rnnkit/version.hpp"

// RNNKIT_ABI has a digit for each flag that lets a compiler change what ordinary code does, needs
// or costs: 1 if its macro is defined as 1, and otherwise 0.
#define RNNKIT_COMMA_IF_1 ,
#define RNNKIT_SECOND(first, second, ...) second
#define RNNKIT_CHOOSE(comma) RNNKIT_SECOND(comma 1, 0, 0)  // NOLINT(bugprone-macro-parentheses)
#define RNNKIT_DIGIT(value) RNNKIT_CHOOSE(RNNKIT_COMMA_IF_##value)
#define RNNKIT_PASTE(name, a, b, c, d, e, f) name##a##b##c##d##e##f
#define RNNKIT_JOIN(...) RNNKIT_PASTE(__VA_ARGS__)
#define RNNKIT_APPEND(name, a, b, c, d, e, f)                                           \
  RNNKIT_JOIN(name, RNNKIT_DIGIT(a), RNNKIT_DIGIT(b), RNNKIT_DIGIT(c), RNNKIT_DIGIT(d), \
              RNNKIT_DIGIT(e), RNNKIT_DIGIT(f))

// clang-format off
#define RNNKIT_MATH RNNKIT_APPEND(built_, __OPTIMIZE__, __FAST_MATH__, __FINITE_MATH_ONLY__, \
    __ASSOCIATIVE_MATH__, __RECIPROCAL_MATH__, __NO_SIGNED_ZEROS__)
#define RNNKIT_ARM RNNKIT_APPEND(RNNKIT_MATH, __ARM_FEATURE_SVE, __ARM_FEATURE_SVE2, \
    __ARM_FEATURE_ATOMICS, __ARM_FEATURE_RCPC, __ARM_FEATURE_DOTPROD, __ARM_FEATURE_MATMUL_INT8)
#define RNNKIT_SCALAR RNNKIT_APPEND(RNNKIT_MATH, __POPCNT__, __LZCNT__, __BMI__, __BMI2__, \
    __MOVBE__, __APX_F__)
#define RNNKIT_SSE RNNKIT_APPEND(RNNKIT_SCALAR, __SSE3__, __SSSE3__, __SSE4_1__, __SSE4_2__, \
    __SSE4A__, __GFNI__)
#define RNNKIT_AVX RNNKIT_APPEND(RNNKIT_SSE, __AVX__, __AVX2__, __FMA__, __FMA4__, __F16C__, \
    __AVXVNNI__)
#define RNNKIT_AVX512 RNNKIT_APPEND(RNNKIT_AVX, __AVX512F__, __AVX512VL__, __AVX512BW__, \
    __AVX512DQ__, __AVX512CD__, __AVX512VBMI__)
#define RNNKIT_X86 RNNKIT_APPEND(RNNKIT_AVX512, __AVX512VBMI2__, __AVX512VNNI__, __AVX512IFMA__, \
    __AVX512BF16__, __AVX512FP16__, __AVX10_2__)
// clang-format on

// RNNKIT_API is for the calls that api.hpp declares, which one file may instantiate for the others.
// It is named only from the widest vectors, so those files may differ in any other flag.
// The compiled library needs the headers of its own release, and containers of the same layout.
#define RNNKIT_WITH_VERSION(name) \
  RNNKIT_JOIN(name, _, RNNKIT_VERSION_MAJOR, _, RNNKIT_VERSION_MINOR, _, RNNKIT_VERSION_PATCH)
#if defined(RNNKIT_COMPILED) && defined(_GLIBCXX_DEBUG)
#define RNNKIT_API RNNKIT_WITH_VERSION(compiled_with_glibcxx_debug)
#elif defined(RNNKIT_COMPILED)
#define RNNKIT_API RNNKIT_WITH_VERSION(compiled)
#elif defined(RNNKIT_ABI)
#define RNNKIT_API RNNKIT_ABI
#elif defined(__AVX512F__)
#define RNNKIT_API built_for_avx512
#elif defined(__AVX2__) && defined(__FMA__)
#define RNNKIT_API built_for_avx2_fma
#elif defined(__AVX2__)
#define RNNKIT_API built_for_avx2
#elif defined(__FMA__)
#define RNNKIT_API built_for_fma
#elif defined(__AVX__)
#define RNNKIT_API built_for_avx
#elif defined(__SSE4_1__)
#define RNNKIT_API built_for_sse4
#elif defined(__ARM_FEATURE_SVE)
#define RNNKIT_API built_for_sve
#else
#define RNNKIT_API built_for_baseline
#endif

// Microsoft's traditional preprocessor cannot work out the digits.
#if !defined(RNNKIT_ABI) && defined(_MSC_VER) && !defined(__clang__)
#define RNNKIT_ABI RNNKIT_API
#endif

#if !defined(RNNKIT_ABI) && defined(__aarch64__)
#define RNNKIT_ABI RNNKIT_ARM
#elif !defined(RNNKIT_ABI)
#define RNNKIT_ABI RNNKIT_X86
#endif
