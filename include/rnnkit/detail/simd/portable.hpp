// The vector vocabulary on Eigen's packets: SSE2, NEON or whatever the caller's flags give.
// This file and portable_narrow.inc also state what each word means, for every target.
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

// clang-format off
#include "rnnkit/detail/simd/portable_narrow.inc"
#include "rnnkit/detail/kernels/table.inc"
// clang-format on

}  // namespace portable
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
