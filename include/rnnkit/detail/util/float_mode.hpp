// The floating-point mode in which every task runs.
#pragma once

#include <cstdint>

#include "rnnkit/detail/util/compiler.hpp"

// Every x86-64, and a 32-bit x86 that is compiled for SSE2.
#if defined(__x86_64__) || defined(_M_X64) || (defined(__i386__) && defined(__SSE2__)) || \
    (defined(_M_IX86_FP) && _M_IX86_FP >= 2)
#define RNNKIT_SSE2 1
#else
#define RNNKIT_SSE2 0
#endif

#if RNNKIT_SSE2
#include <xmmintrin.h>
#endif

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

#if RNNKIT_SSE2
using ModeBits = unsigned;
inline ModeBits read_mode() { return _mm_getcsr(); }
inline void write_mode(ModeBits mode) { _mm_setcsr(mode); }
inline ModeBits kernel_mode(ModeBits mode) {
  constexpr ModeBits kDenormalsAreZero = 1U << 6;  // It has no name in this header.
  return (mode & _MM_EXCEPT_MASK) | _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kDenormalsAreZero;
}
#elif defined(__aarch64__) && RNNKIT_GNU_EXTENSIONS
using ModeBits = std::uint64_t;
inline ModeBits read_mode() {
  ModeBits mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void write_mode(ModeBits mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
/// FPCR: flush to zero, and nothing else.
inline ModeBits kernel_mode(ModeBits /*mode*/) { return ModeBits{1} << 24; }
#else
using ModeBits = int;
inline ModeBits read_mode() { return 0; }
inline void write_mode(ModeBits /*mode*/) {}
inline ModeBits kernel_mode(ModeBits mode) { return mode; }
#endif

/// While it lives, this thread rounds to nearest, traps nothing and treats subnormals as zero. A
/// state that decays in silence would otherwise slow some CPUs a hundredfold, and results would
/// depend on the mode of whichever thread ran a slice.
class KernelFloatMode {
 public:
  // An audio host has mostly set this mode already, and writing it can take half of a small step.
  KernelFloatMode() : saved_(read_mode()) {
    if (kernel_mode(saved_) != saved_) write_mode(kernel_mode(saved_));
  }
  ~KernelFloatMode() {
    if (kernel_mode(saved_) != saved_) write_mode(saved_);
  }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;

 private:
  ModeBits saved_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
