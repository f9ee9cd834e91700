// Cache lines.
#pragma once

#include <cstdint>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/base/compiler.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Index kLineBytes = 64;

/// The bytes from `address` up to the start of a line.
inline Index gap_to_line(const void* address) {
  return static_cast<Index>((0 - reinterpret_cast<std::uintptr_t>(address)) % kLineBytes);
}

/// A hint, so the address may lie outside any array. That rules out pointer arithmetic.
RNNKIT_INLINE void prefetch([[maybe_unused]] const void* base, [[maybe_unused]] Index bytes) {
#ifdef __GNUC__
  const auto address = reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(bytes);
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
#endif
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
