// Rounding float weights into narrow panels, one column at a time.
//
// The halves are rounded here and not by Eigen, whose conversions the linker could take from a file
// that was built for another CPU. Integer arithmetic also ignores the caller's rounding mode.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "rnnkit/detail/base/float_bits.hpp"
#include "rnnkit/detail/kernels/panels.hpp"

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
  constexpr std::uint32_t kBeyondBFloat16 = 0x7F7F8000;  // Likewise below 2^128.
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

/// One column of a panel.
struct NarrowColumn {
  std::byte* panel;
  Index column;
  Index depth;

  void fill_float16(const float* weights) const {
    for (Index k = 0; k < depth; ++k) put(k, column, to_float16(weights[k]));
  }

  void fill_bfloat16(const float* weights) const {
    constexpr Index kWords = kPanelWidth<float> / 2;
    for (Index k = 0; k < depth; ++k)
      put(k, column % kWords * 2 + column / kWords, to_bfloat16(weights[k]));
  }

  template <class Half>
  void put(Index k, Index place, Half half) const {
    std::memcpy(panel + (k * kPanelWidth<float> + place) * Index{sizeof half}, &half, sizeof half);
  }

  /// Returns the scale, which is NaN if any weight is not finite. Bytes that a zero or NaN scale or
  /// a zero operand makes irrelevant are left as they are.
  float fill_int8(const float* weights) const {
    constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
    const float* largest = weights;
    for (Index k = 0; k < depth; ++k) {
      if (magnitude_bits(weights[k]) > magnitude_bits(*largest)) largest = weights + k;
    }
    if (magnitude_bits(*largest) >= kFloatInfinity) return kNan;
    const double scale = (*largest < 0 ? -*largest : *largest) / double{kInt8Max};
    for (Index k = 0; k < depth && scale > 0; ++k) {
      // Positive, so truncating rounds it to nearest.
      const double stored = weights[k] / scale + (kInt8Zero + 0.5);
      const auto nearest = static_cast<std::uint8_t>(stored);
      panel[k / kQuad * kLineBytes + column * kQuad + k % kQuad] = std::byte{nearest};
    }
    return static_cast<float>(scale);
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
