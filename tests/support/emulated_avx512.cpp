// The kernels with AVX-512 emulated by SIMDe, so that a machine without it still tests that target.
// The real intrinsics come first, so that the aliases cannot rename their declarations.
#include <immintrin.h>

#include <Eigen/Core>

#define SIMDE_X86_AVX512F_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(float);
RNNKIT_INSTANTIATE(double);
