// Which instruction sets this build can use on this CPU.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "rnnkit/detail/util/compiler.hpp"

#if RNNKIT_X86_TARGETS && defined(_MSC_VER)
#include <intrin.h>
#endif

#if RNNKIT_NEON_TARGET && defined(__linux__)
#include <sys/auxv.h>
#elif RNNKIT_NEON_TARGET && defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A feature stands for all that its kernels use, and for the system's saving of their registers.
enum CpuFeature : unsigned {
  kCpuAvx2 = 1,
  kCpuAvx512 = 2,
  kCpuAvx512Vnni = 4,
  kCpuAvxVnni = 8,
  kCpuDotProduct = 16,
  kCpuInt8Matrices = 32
};

#if RNNKIT_X86_TARGETS
struct CpuidLeaf {
  std::uint32_t eax, ebx, ecx, edx;
};

#ifdef _MSC_VER
inline CpuidLeaf cpuid(std::uint32_t leaf, std::uint32_t subleaf = 0) {
  int out[4];
  __cpuidex(out, static_cast<int>(leaf), static_cast<int>(subleaf));
  const auto word = [&](int index) { return static_cast<std::uint32_t>(out[index]); };
  return {word(0), word(1), word(2), word(3)};
}
#else
inline CpuidLeaf cpuid(std::uint32_t leaf, std::uint32_t subleaf = 0) {
  CpuidLeaf out{};
  asm volatile("cpuid"
               : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx)
               : "a"(leaf), "c"(subleaf));
  return out;
}
#endif

/// __builtin_cpu_supports would find nothing on a CPU whose vendor the compiler does not know.
RNNKIT_COLD inline unsigned read_cpu_features() {
  constexpr std::uint32_t kFma = 1U << 12, kOsXsave = 1U << 27, kAvx = 1U << 28, kF16c = 1U << 29;
  constexpr std::uint32_t kAvx2 = 1U << 5, kAvx512F = 1U << 16, kAvx512Bw = 1U << 30;
  constexpr std::uint32_t kAvx512Vnni = 1U << 11, kAvxVnni = 1U << 4;
  constexpr std::uint32_t kYmmState = 0x06, kZmmState = 0xE6, kExtendedLeaf = 7;
  const auto has = [](std::uint32_t bits, std::uint32_t all) { return (bits & all) == all; };

  if (cpuid(0).eax < kExtendedLeaf || !has(cpuid(1).ecx, kFma | kOsXsave | kAvx | kF16c)) return 0;
  std::uint32_t saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  const CpuidLeaf extended = cpuid(kExtendedLeaf);
  if (!has(saved, kYmmState) || !has(extended.ebx, kAvx2)) return 0;
  unsigned features = kCpuAvx2;
  if (extended.eax >= 1 && has(cpuid(kExtendedLeaf, 1).eax, kAvxVnni)) features |= kCpuAvxVnni;
  if (!has(saved, kZmmState) || !has(extended.ebx, kAvx512F | kAvx512Bw)) return features;
  return features | kCpuAvx512 | (has(extended.ecx, kAvx512Vnni) ? kCpuAvx512Vnni : 0U);
}
#elif RNNKIT_NEON_TARGET && defined(__linux__)
RNNKIT_COLD inline unsigned read_cpu_features() {
  constexpr unsigned long kAsimdDp = 1UL << 20, kI8mm = 1UL << 13;  // Older headers lack them.
  return ((getauxval(AT_HWCAP) & kAsimdDp) != 0 ? kCpuDotProduct : 0U) |
         ((getauxval(AT_HWCAP2) & kI8mm) != 0 ? kCpuInt8Matrices : 0U);
}
#elif RNNKIT_NEON_TARGET && defined(__APPLE__)
RNNKIT_COLD inline unsigned read_cpu_features() {
  const auto has = [](const char* name) {
    int value = 0;
    std::size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
  };
  return (has("hw.optional.arm.FEAT_DotProd") ? kCpuDotProduct : 0U) |
         (has("hw.optional.arm.FEAT_I8MM") ? kCpuInt8Matrices : 0U);
}
#else
inline unsigned read_cpu_features() { return 0; }
#endif

/// CPUID traps in a virtual machine, so the answer is kept. Threads that race store the same one.
inline unsigned cpu_features() {
  constexpr unsigned kUnread = ~0U;
  static std::atomic<unsigned> kept{kUnread};
  unsigned features = kept.load(std::memory_order_relaxed);
  if (features == kUnread) {
    features = read_cpu_features();
#ifdef RNNKIT_EMULATE_AVX512
    features |= kCpuAvx512 | kCpuAvx512Vnni;
#endif
    kept.store(features, std::memory_order_relaxed);
  }
  return features;
}

inline bool cpu_has(CpuFeature feature) { return (cpu_features() & feature) != 0; }

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
