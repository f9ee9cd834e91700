// Tests of a number that hold under -ffast-math and raise no floating-point exception.
#pragma once

#include <cstdint>

#include "rnnkit/detail/util/matrix.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

RNNKIT_INLINE std::uint64_t bits_of(const double& value) { return read<std::uint64_t>(&value); }
RNNKIT_INLINE std::uint32_t bits_of(const float& value) { return read<std::uint32_t>(&value); }

inline constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;
inline constexpr std::uint64_t kInfinityBits = std::uint64_t{0x7FF} << 52;
inline constexpr std::uint64_t kQuietNanBits = std::uint64_t{0xFFF} << 51;

RNNKIT_INLINE bool is_nan(const double& value) {
  return (bits_of(value) & ~kSignBit) > kInfinityBits;
}
RNNKIT_INLINE bool is_finite(const double& value) {
  return (bits_of(value) & ~kSignBit) < kInfinityBits;
}
RNNKIT_INLINE bool is_plus_infinity(const double& value) { return bits_of(value) == kInfinityBits; }
RNNKIT_INLINE bool is_minus_infinity(const double& value) {
  return bits_of(value) == (kSignBit | kInfinityBits);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
