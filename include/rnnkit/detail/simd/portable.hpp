// The vector vocabulary on Eigen's packets: SSE2, NEON or whatever the caller's flags give.
// This file also states what each word means, for every target.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <cstring>

#include "rnnkit/detail/kernels/prelude.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace portable {

namespace eigen = Eigen::internal;

/// A register of kLanes<T> values, with + - * and /.
template <class T>
struct Vec {
  using Packet = typename eigen::packet_traits<T>::type;
  Packet packet;

  RNNKIT_INLINE Vec operator+(Vec other) const { return {eigen::padd(packet, other.packet)}; }
  RNNKIT_INLINE Vec operator-(Vec other) const { return {eigen::psub(packet, other.packet)}; }
  RNNKIT_INLINE Vec operator*(Vec other) const { return {eigen::pmul(packet, other.packet)}; }
  RNNKIT_INLINE Vec operator/(Vec other) const { return {eigen::pdiv(packet, other.packet)}; }
  RNNKIT_INLINE Vec operator-() const { return {eigen::pnegate(packet)}; }
};

template <class T>
inline constexpr int kLanes = eigen::packet_traits<T>::size;

/// The registers that a tile may fill with sums. The rest hold its operands.
inline constexpr int kAccumulators = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS >= 32 ? 24 : 12;

template <class T>
RNNKIT_INLINE Vec<T> splat(T value) {
  return {eigen::pset1<typename Vec<T>::Packet>(value)};
}

/// No load or store needs alignment.
template <class T>
RNNKIT_INLINE Vec<T> load(const T* from) {
  return {eigen::ploadu<typename Vec<T>::Packet>(from)};
}

template <class T>
RNNKIT_INLINE void store(T* to, Vec<T> value) {
  eigen::pstoreu(to, value.packet);
}

/// Touches only `count` values: fewer than a register holds, and none if `count` is negative. The
/// other lanes are zero.
template <class T>
RNNKIT_INLINE Vec<T> load_first(const T* from, Index count) {
  T lanes[kLanes<T>] = {};
  for (Index lane = 0; lane < count; ++lane) lanes[lane] = from[lane];
  return load(lanes);
}

template <class T>
RNNKIT_INLINE void store_first(T* to, Vec<T> value, Index count) {
  T lanes[kLanes<T>];
  store(lanes, value);
  for (Index lane = 0; lane < count; ++lane) to[lane] = lanes[lane];
}

/// a * b + c, rounded once where the hardware can.
template <class T>
RNNKIT_INLINE Vec<T> fma(Vec<T> a, Vec<T> b, Vec<T> c) {
  return {eigen::pmadd(a.packet, b.packet, c.packet)};
}

/// Both keep a NaN in `value`.
template <class T>
RNNKIT_INLINE Vec<T> at_least(Vec<T> value, Vec<T> bound) {
  return {eigen::pmax(value.packet, bound.packet)};
}

template <class T>
RNNKIT_INLINE Vec<T> at_most(Vec<T> value, Vec<T> bound) {
  return {eigen::pmin(value.packet, bound.packet)};
}

template <class T>
RNNKIT_INLINE Vec<T> magnitude(Vec<T> value) {
  return {eigen::pabs(value.packet)};
}

/// For a `value` that is not negative.
template <class T>
RNNKIT_INLINE Vec<T> with_sign_of(Vec<T> sign, Vec<T> value) {
  return {eigen::por(eigen::pxor(sign.packet, eigen::pabs(sign.packet)), value.packet)};
}

/// a <= b ? yes : no
template <class T>
RNNKIT_INLINE Vec<T> if_at_most(Vec<T> a, Vec<T> b, Vec<T> yes, Vec<T> no) {
  return {eigen::pselect(eigen::pcmp_le(a.packet, b.packet), yes.packet, no.packet)};
}

/// To the nearest integer.
template <class T>
RNNKIT_INLINE Vec<T> round(Vec<T> value) {
  return {eigen::print(value.packet)};
}

/// Moves each lane's lowest bits up into its exponent field.
template <class T>
RNNKIT_INLINE Vec<T> shift_to_exponent(Vec<T> value) {
  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t> bits[kLanes<T>];
  std::memcpy(bits, &value, sizeof bits);
  for (auto& lane : bits) lane <<= kMantissaBits<T>;
  std::memcpy(static_cast<void*>(&value), bits, sizeof bits);
  return value;
}

// ---- Narrow weights ---------------------------------------------------------------------------
// Eigen's packets cannot do these on every target, so they are loops for the compiler to vectorise.

RNNKIT_INLINE Vec<float> from_bits(const std::uint32_t (&bits)[kLanes<float>]) {
  float lanes[kLanes<float>];
  std::memcpy(lanes, bits, sizeof lanes);
  return load(lanes);
}

/// One register of a panel's columns at some k, exactly.
RNNKIT_INLINE Vec<float> widen(const BFloat16* columns, int vector) {
  constexpr int kWords = kPanelWidth<float> / 2;
  std::uint32_t bits[kLanes<float>];
  if constexpr (kLanes<float> <= kWords) {
    const int first = vector * kLanes<float>;
    std::memcpy(bits, columns + first % kWords * 2, sizeof bits);
    for (std::uint32_t& lane : bits) lane = first < kWords ? lane << 16 : lane & 0xFFFF0000U;
  } else {
    for (int lane = 0; lane < kLanes<float>; ++lane)
      bits[lane] = std::uint32_t{read<std::uint16_t>(columns + lane % kWords * 2 + lane / kWords)}
                   << 16;
  }
  return from_bits(bits);
}

#if defined(__aarch64__) && defined(EIGEN_VECTORIZE_NEON)
RNNKIT_INLINE Vec<float> widen(const Float16* columns, int vector) {
  return {vcvt_f32_f16(read<float16x4_t>(columns + vector * kLanes<float>))};
}
#else
RNNKIT_INLINE Vec<float> widen(const Float16* columns, int vector) {
  std::uint32_t bits[kLanes<float>];
#ifdef __GNUC__  // GCC does not vectorise the loop.
  using Halves = std::uint16_t __attribute__((vector_size(sizeof bits / 2)));
  using Words = std::uint32_t __attribute__((vector_size(sizeof bits)));
  const Words words = __builtin_convertvector(read<Halves>(columns + vector * kLanes<float>), Words)
                      << 16;
  std::memcpy(bits, &words, sizeof bits);
#else
  for (int lane = 0; lane < kLanes<float>; ++lane)
    bits[lane] = std::uint32_t{read<std::uint16_t>(columns + vector * kLanes<float> + lane)} << 16;
#endif
  const Vec<float> sign = from_bits(bits);
  // The greatest exponent stays the greatest, for infinity and NaN; then the bias is put right.
  constexpr float kLeastNormal = 0x1p-14F;
  for (std::uint32_t& lane : bits) lane = (lane << 1 >> 4) + ((255U - 31) << 23);
  // A subnormal has been given a leading one, at half the least normal, that it does not have.
  const Vec<float> value = from_bits(bits) * splat(0x1p-112F);
  const Vec<float> subnormal = value + value - splat(kLeastNormal);
  return with_sign_of(sign, if_at_most(value, splat(kLeastNormal), subnormal, value));
}
#endif

/// Exchanges lanes 0 and 1, 2 and 3, and so on.
RNNKIT_INLINE Vec<float> swap_neighbours(Vec<float> value) {
  float lanes[kLanes<float>];
  float swapped[kLanes<float>];
  store(lanes, value);
  for (int lane = 0; lane < kLanes<float>; ++lane)
    swapped[lane] = lanes[(lane ^ 1) % kLanes<float>];
  return load(swapped);
}

/// Stores whole numbers in a row of LeftQuads, from value k on. NaN gives any number.
RNNKIT_INLINE void store_quads(float* row, Index k, Vec<float> bytes, Vec<float> multipliers) {
  constexpr float kToLowBits = 0x1.8p23F;
  float lanes[2][kLanes<float>];
  store(lanes[0], bytes + splat(kToLowBits));
  store(lanes[1], multipliers + splat(kToLowBits));
  for (int lane = 0; lane < kLanes<float>; ++lane, ++k) {
    const auto byte = static_cast<std::int8_t>(bits_of(lanes[0][lane]));
    const auto multiplier = static_cast<std::int16_t>(bits_of(lanes[1][lane]) & 0x1F);
    auto* const quad = reinterpret_cast<char*>(row) + k / kQuad * Index{sizeof(LeftQuad)};
    std::memcpy(quad + k % kQuad, &byte, sizeof byte);
    std::memcpy(quad + kQuad + (k & 2), &multiplier, sizeof multiplier);
  }
}

/// A register of int32, with -.
struct Wholes {
  std::int32_t lanes[kLanes<float>];

  RNNKIT_INLINE Wholes operator-(Wholes other) const {
    for (int lane = 0; lane < kLanes<float>; ++lane)
      other.lanes[lane] = lanes[lane] - other.lanes[lane];
    return other;
  }
};

RNNKIT_INLINE Wholes splat_whole(std::int32_t value) {
  Wholes all;
  for (std::int32_t& lane : all.lanes) lane = value;
  return all;
}

RNNKIT_INLINE Vec<float> to_floats(Wholes value) {
  float lanes[kLanes<float>];
  for (int lane = 0; lane < kLanes<float>; ++lane)
    lanes[lane] = static_cast<float>(value.lanes[lane]);
  return load(lanes);
}

/// Adds to each lane the dot product of its four uint8 `weights` with the LeftQuad at `quad`.
RNNKIT_INLINE Wholes add_quads(Wholes sum, const void* weights, const float* quad) {
  const auto left = read<LeftQuad>(quad);
  const auto words = read<Wholes>(weights);
  Vec<float> dot = splat(0.0F);  // Below 2^24, so exact.
  RNNKIT_UNROLL
  for (int k = 0; k < kQuad; ++k) {
    Wholes bytes;
    for (int lane = 0; lane < kLanes<float>; ++lane)
      bytes.lanes[lane] = words.lanes[lane] >> 8 * k & 0xFF;
    dot = fma(splat(static_cast<float>(left.bytes[k] * left.multipliers[k / 2])), to_floats(bytes),
              dot);
  }
  float lanes[kLanes<float>];
  store(lanes, dot);
  for (int lane = 0; lane < kLanes<float>; ++lane)
    sum.lanes[lane] += static_cast<std::int32_t>(lanes[lane]);
  return sum;
}

template <class T>
inline constexpr int kSquareSide = kLanes<T>;

// GCC warns of every packet type that is passed to a template, as Eigen's own code does throughout.
#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"
#endif
/// Transposes kSquareSide<T> rows of as many values.
template <class T>
RNNKIT_INLINE void transpose_square(Matrix<const T> from, Matrix<T> to) {
  eigen::PacketBlock<typename Vec<T>::Packet, kLanes<T>> square;
  RNNKIT_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) square.packet[i] = load(from.row(i)).packet;
  eigen::ptranspose(square);
  RNNKIT_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) store(to.row(i), Vec<T>{square.packet[i]});
}
#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif

#include "rnnkit/detail/kernels/table.inc"

}  // namespace portable
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
