// The vocabulary of each instruction set that this build can use, and the choice between them.
#pragma once

#include "rnnkit/detail/simd/portable.hpp"
#include "rnnkit/types/runtime.hpp"

// RNNKIT_FOR_ISA gives what has a name in the namespace of an Isa, which must be supported. Kernels
// that few programs need are reached this way, so that the others do not compile them.
#if RNNKIT_X86_TARGETS
#include "rnnkit/detail/simd/avx2.hpp"
#include "rnnkit/detail/simd/avx512.hpp"
#define RNNKIT_FOR_ISA(isa, name)                  \
  (chosen_isa(isa) == Isa::kAvx512 ? &avx512::name \
   : chosen_isa(isa) == Isa::kAvx2 ? &avx2::name   \
                                   : &portable::name)
#elif RNNKIT_NEON_TARGET
#include "rnnkit/detail/simd/neon.hpp"
#define RNNKIT_FOR_ISA(isa, name) (chosen_isa(isa) == Isa::kNeon ? &neon::name : &portable::name)
#elif RNNKIT_SIMD128_TARGET
#include "rnnkit/detail/simd/simd128.hpp"
#define RNNKIT_FOR_ISA(isa, name) \
  (chosen_isa(isa) == Isa::kSimd128 ? &simd128::name : &portable::name)
#else
#define RNNKIT_FOR_ISA(isa, name) (static_cast<void>(isa), &portable::name)
#endif

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Isa chosen_isa(Isa isa) { return isa == Isa::kBest ? best_isa() : isa; }

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
