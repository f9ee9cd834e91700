// Which instruction sets this build can use on this CPU.
#pragma once

#include "rnnkit/detail/base/compiler.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

#if RNNKIT_X86_TARGETS
inline bool cpu_has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

inline bool cpu_has_avx512() {
#ifdef RNNKIT_EMULATE_AVX512
  return true;
#else
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
#endif
}
#else
inline bool cpu_has_avx2() { return false; }
inline bool cpu_has_avx512() { return false; }
#endif

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
