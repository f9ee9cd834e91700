// Compiles the file that RNNKIT_KERNELS names once for each instruction set of targets.hpp, inside
// its namespace and its target region. No header may be opened there, so include them all before.

namespace portable {
#include RNNKIT_KERNELS
}

#if RNNKIT_X86_TARGETS
RNNKIT_TARGET_BEGIN(RNNKIT_AVX2_FEATURES)
namespace avx2 {
#include RNNKIT_KERNELS
}
RNNKIT_TARGET_END

RNNKIT_TARGET_BEGIN(RNNKIT_AVX512_FEATURES)
namespace avx512 {
#include RNNKIT_KERNELS
}
RNNKIT_TARGET_END
#elif RNNKIT_NEON_TARGET
namespace neon {
#include RNNKIT_KERNELS
}
#elif RNNKIT_SIMD128_TARGET
namespace simd128 {
#include RNNKIT_KERNELS
}
#endif

#undef RNNKIT_KERNELS
