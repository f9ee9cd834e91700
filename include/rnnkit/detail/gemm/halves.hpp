// Rounding float weights into panels of float16 or bfloat16.
//
// The halves are rounded here and not by Eigen, whose conversions the linker could take from a file
// that was built for another CPU. Integer arithmetic also ignores the caller's rounding mode.
#pragma once

#include <cstdint>
#include <cstring>

#include "rnnkit/detail/gemm/gemm.hpp"
#include "rnnkit/detail/simd/types.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr std::uint32_t kFloatInfinity = 0x7F800000;

inline std::uint32_t magnitude_bits(const float& value) { return bits_of(value) & ~(1U << 31); }

/// value / 2^shift, to nearest even.
inline std::uint32_t shift_and_round(std::uint32_t value, std::uint32_t shift) {
  return (value + (1U << (shift - 1)) - 1 + (value >> shift & 1U)) >> shift;
}

/// Whether a finite weight would become infinite.
inline bool overflows(Precision precision, const float& weight) {
  constexpr std::uint32_t kBeyondFloat16 = 0x477FF000;   // 65520, halfway from 65504 to 2^16.
  constexpr std::uint32_t kBeyondBFloat16 = 0x7F7F8000;  // Halfway from its largest to 2^128.
  const std::uint32_t bits = magnitude_bits(weight);
  return bits < kFloatInfinity &&
         bits >= (precision == Precision::kFloat16 ? kBeyondFloat16 : kBeyondBFloat16);
}

inline BFloat16 to_bfloat16(const float& value) {
  constexpr BFloat16 kNan{0x7FC0};
  if (magnitude_bits(value) > kFloatInfinity) return kNan;
  return static_cast<BFloat16>(shift_and_round(bits_of(value), 16));
}

inline Float16 to_float16(const float& value) {
  constexpr std::uint32_t kInfinity = 0x7C00;
  constexpr std::uint32_t kNan = 0x7E00;
  constexpr std::uint32_t kLeastNormal = 127 - 14;  // As a float's exponent field.
  constexpr std::uint32_t kImplicitOne = 1U << 23;
  constexpr std::uint32_t kLostBits = 23 - 10;
  constexpr std::uint32_t kDigits = 24;  // A subnormal that is shifted further rounds to zero.
  const std::uint32_t bits = magnitude_bits(value);
  const std::uint32_t exponent = bits >> 23;
  std::uint32_t half = 0;
  if (bits > kFloatInfinity) {
    half = kNan;
  } else if (exponent >= kLeastNormal) {
    half = shift_and_round(bits - (kLeastNormal - 1) * kImplicitOne, kLostBits);
    if (half > kInfinity) half = kInfinity;
  } else if (const std::uint32_t shift = kLostBits + kLeastNormal - exponent; shift <= kDigits) {
    half = shift_and_round(bits % kImplicitOne + kImplicitOne, shift);
  }
  return static_cast<Float16>((bits_of(value) >> 31 << 15) | half);
}

template <class Half>
void pack_halves(const Unpacked<float>& from, float* panel, Index first_column) {
  constexpr bool kIsFloat16 = std::is_same_v<Half, Float16>;
  constexpr Index kWords = kLine<float> / 2;
  for (Index row = 0; row < from.extent.rows; ++row) {
    const Index column = first_column + row;
    const Index place = kIsFloat16 ? column : column % kWords * 2 + column / kWords;
    for (Index k = 0; k < from.extent.columns; ++k) {
      const float& weight = from.values.row(row)[k];
      const Half half = kIsFloat16 ? Half(to_float16(weight)) : Half(to_bfloat16(weight));
      std::memcpy(reinterpret_cast<Half*>(panel) + k * kLine<float> + place, &half, sizeof half);
    }
  }
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
