// The vector vocabulary on WebAssembly's SIMD128. portable.hpp says what each word means.
#pragma once

#include <wasm_simd128.h>

#include "rnnkit/detail/simd/types.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace simd128 {

inline constexpr int kVectorBytes = 16;
/// An engine on x86 has 15 registers to give, and a product takes one before it is added.
inline constexpr int kAccumulators = 8;

#include "rnnkit/detail/simd/native_vectors.inc"

template <class From>
RNNKIT_INLINE v128_t untyped(From value) {
  return as<v128_t>(value);
}

RNNKIT_INLINE Floats splat(float value) { return as<Floats>(wasm_f32x4_splat(value)); }
RNNKIT_INLINE Doubles splat(double value) { return as<Doubles>(wasm_f64x2_splat(value)); }

/// It rounds twice: WebAssembly has no fused multiply-add that every engine must fuse.
template <class V>
RNNKIT_INLINE V fma(V a, V b, V c) {
  return a * b + c;
}

RNNKIT_INLINE Floats max(Floats value, Floats bound) {
  return as<Floats>(wasm_f32x4_pmax(untyped(value), untyped(bound)));
}
RNNKIT_INLINE Doubles max(Doubles value, Doubles bound) {
  return as<Doubles>(wasm_f64x2_pmax(untyped(value), untyped(bound)));
}
RNNKIT_INLINE Floats min(Floats value, Floats bound) {
  return as<Floats>(wasm_f32x4_pmin(untyped(value), untyped(bound)));
}
RNNKIT_INLINE Doubles min(Doubles value, Doubles bound) {
  return as<Doubles>(wasm_f64x2_pmin(untyped(value), untyped(bound)));
}

RNNKIT_INLINE Floats nearest(Floats value) {
  return as<Floats>(wasm_f32x4_nearest(untyped(value)));
}
RNNKIT_INLINE Doubles nearest(Doubles value) {
  return as<Doubles>(wasm_f64x2_nearest(untyped(value)));
}
RNNKIT_INLINE Floats sqrt(Floats value) { return as<Floats>(wasm_f32x4_sqrt(untyped(value))); }
RNNKIT_INLINE Doubles sqrt(Doubles value) { return as<Doubles>(wasm_f64x2_sqrt(untyped(value))); }

RNNKIT_INLINE float max_of_lanes(Floats value) {
  value = max(value, __builtin_shufflevector(value, value, 2, 3, 0, 1));
  return max(value, swap_neighbours(value))[0];
}
RNNKIT_INLINE float sum_of_lanes(Floats value) {
  return (value[0] + value[2]) + (value[1] + value[3]);
}

/// WebAssembly keeps subnormals, so one multiplication puts every finite half's exponent right.
RNNKIT_INLINE Floats widen(const Float16* columns, int vector) {
  const FloatBits top = as<FloatBits>(wasm_u32x4_load16x4(columns + Index{vector} * 4)) << 16;
  const FloatBits magnitude = top << 1 >> 4;
  const FloatBits value = bits(as<Floats>(magnitude) * 0x1p112F);
  const auto is_special = as<FloatBits>(as<Int32s>(magnitude) >= 31 << kMantissaBits<float>);
  return as<Floats>(value | (is_special & 0x7F800000U) | (top & 0x80000000U));
}

/// Each lane rounded to the nearest integer, in two's complement in its lowest 22 bits.
RNNKIT_INLINE v128_t low_bits(Floats value) { return untyped(value + 0x1.8p23F); }

RNNKIT_INLINE void store_bytes(void* to, Floats integers) {
  const v128_t words = low_bits(integers);
  const v128_t bytes =
      wasm_i8x16_shuffle(words, words, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  __builtin_memcpy(to, &bytes, 4);
}

RNNKIT_INLINE void store_int16s(void* to, Floats values) {
  const v128_t words = low_bits(values);
  const v128_t shorts = wasm_i16x8_shuffle(words, words, 0, 2, 4, 6, 0, 0, 0, 0);
  __builtin_memcpy(to, &shorts, 8);
}

RNNKIT_INLINE void store_pairs(void* to, Floats first, Floats second) {
  wasm_v128_store(to,
                  wasm_i16x8_shuffle(low_bits(first), low_bits(second), 0, 8, 2, 10, 4, 12, 6, 14));
}

template <bool Vnni>
RNNKIT_INLINE Int32s add_pairs(Int32s sum, Int32s a, Int32s b) {
  return wrapping_add(sum, as<Int32s>(wasm_i32x4_dot_i16x8(untyped(a), untyped(b))));
}

inline constexpr bool kHasExactQuads = true;

/// Multiplies four bytes as two pairs of int16: the even bytes, and the odd ones.
RNNKIT_INLINE Int32s add_exact_quads(Int32s sum, Int32s weights, Int32s bytes) {
  sum = add_pairs<false>(sum, weights & 0x00FF00FF,
                         as<Int32s>(wasm_i16x8_shr(wasm_i16x8_shl(untyped(bytes), 8), 8)));
  return add_pairs<false>(sum, as<Int32s>(wasm_u16x8_shr(untyped(weights), 8)),
                          as<Int32s>(wasm_i16x8_shr(untyped(bytes), 8)));
}

RNNKIT_INLINE void load_transposed(Matrix<const float> from, Floats (&columns)[4]) {
  const Floats rows[] = {load(from.row(0)), load(from.row(1)), load(from.row(2)),
                         load(from.row(3))};
  const Floats low[] = {__builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
                        __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5)};
  const Floats high[] = {__builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7),
                         __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7)};
  columns[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
  columns[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
  columns[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
  columns[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
}

RNNKIT_INLINE void load_transposed(Matrix<const double> from, Doubles (&columns)[2]) {
  columns[0] = __builtin_shufflevector(load(from.row(0)), load(from.row(1)), 0, 2);
  columns[1] = __builtin_shufflevector(load(from.row(0)), load(from.row(1)), 1, 3);
}

#include "rnnkit/detail/simd/unmasked.inc"

}  // namespace simd128
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
