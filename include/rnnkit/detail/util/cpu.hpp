// Which instruction sets this build can use on this CPU.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "rnnkit/detail/util/compiler.hpp"

#if RNNKIT_NEON_TARGET && defined(__linux__)
#include <sys/auxv.h>
#elif RNNKIT_NEON_TARGET && defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace rnnkit::detail {

/// The system's permission is the whole process's, so files with any flags share this.
inline std::atomic<bool> is_amx_enabled{false};

inline namespace RNNKIT_ABI {

/// A feature stands for all that its kernels use, and for the system's saving of their registers.
enum CpuFeature : unsigned {
  kCpuAvx2 = 1,
  kCpuAvx512 = 2,
  kCpuAvx512Vnni = 4,
  kCpuAvxVnni = 8,
  kCpuDotProduct = 16,
  kCpuInt8Matrices = 32,
  kCpuAmx = 64  ///< Only once the host has enabled it.
};

#if RNNKIT_X86_TARGETS
struct CpuidLeaf {
  std::uint32_t eax, ebx, ecx, edx;
};

inline CpuidLeaf cpuid(std::uint32_t leaf, std::uint32_t subleaf = 0) {
  CpuidLeaf out{};
  asm volatile("cpuid"
               : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx)
               : "a"(leaf), "c"(subleaf));
  return out;
}

/// A bit for each kind of register that the system saves.
inline std::uint32_t saved_state() {
  std::uint32_t saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return saved;
}

/// __builtin_cpu_supports would find nothing on a CPU whose vendor the compiler does not know.
RNNKIT_COLD inline unsigned read_cpu_features() {
  constexpr std::uint32_t kFma = 1U << 12, kOsXsave = 1U << 27, kAvx = 1U << 28, kF16c = 1U << 29;
  constexpr std::uint32_t kAvx2 = 1U << 5, kAvx512F = 1U << 16, kAvx512Bw = 1U << 30;
  constexpr std::uint32_t kAvx512Vnni = 1U << 11, kAvxVnni = 1U << 4;
  constexpr std::uint32_t kYmmState = 0x06, kZmmState = 0xE6, kExtendedLeaf = 7;
  const auto has = [](std::uint32_t bits, std::uint32_t all) { return (bits & all) == all; };

  if (cpuid(0).eax < kExtendedLeaf || !has(cpuid(1).ecx, kFma | kOsXsave | kAvx | kF16c)) return 0;
  const std::uint32_t saved = saved_state();
  const CpuidLeaf extended = cpuid(kExtendedLeaf);
  if (!has(saved, kYmmState) || !has(extended.ebx, kAvx2)) return 0;
  unsigned features = kCpuAvx2;
  if (extended.eax >= 1 && has(cpuid(kExtendedLeaf, 1).eax, kAvxVnni)) features |= kCpuAvxVnni;
  if (!has(saved, kZmmState) || !has(extended.ebx, kAvx512F | kAvx512Bw)) return features;
  return features | kCpuAvx512 | (has(extended.ecx, kAvx512Vnni) ? kCpuAvx512Vnni : 0U);
}

/// Checks the CPU and its palette of tiles, which some virtual machines leave out, and asks for the
/// system's permission.
RNNKIT_COLD inline bool request_amx() {
  constexpr std::uint32_t kTileAndInt8 = 3U << 24, kTileState = 3U << 17;
  constexpr std::uint32_t kPaletteLeaf = 0x1D, kMultiplierLeaf = 0x1E;
  if ((read_cpu_features() & kCpuAvx512Vnni) == 0 || cpuid(0).eax < kMultiplierLeaf ||
      (cpuid(7).edx & kTileAndInt8) != kTileAndInt8 || (saved_state() & kTileState) != kTileState)
    return false;
  const CpuidLeaf palette = cpuid(kPaletteLeaf, 1);
  const std::uint32_t row_bytes = palette.ebx & 0xFFFF, tiles = palette.ebx >> 16;
  const std::uint32_t rows = palette.ecx & 0xFFFF, multiplier = cpuid(kMultiplierLeaf).ebx;
  if (cpuid(kPaletteLeaf).eax < 1 || row_bytes < 64 || tiles < 8 || rows < 16 ||
      (multiplier & 0xFF) < 16 || (multiplier >> 8 & 0xFFFF) < 64)
    return false;
#if defined(__linux__)
  constexpr long kArchPrctl = 158, kRequestPermission = 0x1023, kTileData = 18;
  long result = kArchPrctl;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(kRequestPermission), "S"(kTileData)
               : "rcx", "r11", "memory");
  return result == 0;
#else
  return true;  // Other systems that save the tiles need no asking.
#endif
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
  return features | (is_amx_enabled.load(std::memory_order_relaxed) ? kCpuAmx : 0U);
}

inline bool enable_amx() {
#if RNNKIT_X86_TARGETS
  if (request_amx()) is_amx_enabled = true;
#endif
  return is_amx_enabled;
}

inline bool cpu_has(CpuFeature feature) { return (cpu_features() & feature) != 0; }

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
