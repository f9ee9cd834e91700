// The vector vocabulary on Eigen's packets: SSE2, or whatever else the caller's flags give.
// This file and portable_narrow.inc also state what each word means, for every target. types.hpp
// has the words that only some targets have.
#pragma once

// With AVX-512, GCC warns of Eigen 3.4's unused variables, and of the operands that its own
// intrinsics leave undefined. It also warns of every packet type that is passed to a template.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"
#ifdef __AVX512F__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wunused-variable"
#endif
#endif

#include <Eigen/Core>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "rnnkit/detail/simd/types.hpp"

#if !EIGEN_VERSION_AT_LEAST(3, 4, 0)
#error "rnnkit needs Eigen 3.4 or later"
#endif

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

/// Touches only `count` values: fewer than a register holds. The other lanes are zero.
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

/// max and min keep a NaN in `value`.
template <class T>
RNNKIT_INLINE Vec<T> max(Vec<T> value, Vec<T> bound) {
  return {eigen::pmax(value.packet, bound.packet)};
}

template <class T>
RNNKIT_INLINE Vec<T> min(Vec<T> value, Vec<T> bound) {
  return {eigen::pmin(value.packet, bound.packet)};
}

template <class T>
RNNKIT_INLINE Vec<T> abs(Vec<T> value) {
  return {eigen::pabs(value.packet)};
}

/// Gives the sign of `sign` to a `value` that is not negative.
template <class T>
RNNKIT_INLINE Vec<T> with_sign_of(Vec<T> sign, Vec<T> value) {
  return {eigen::por(eigen::pxor(sign.packet, eigen::pabs(sign.packet)), value.packet)};
}

/// a <= b ? yes : no
template <class T>
RNNKIT_INLINE Vec<T> select_le(Vec<T> a, Vec<T> b, Vec<T> yes, Vec<T> no) {
  return {eigen::pselect(eigen::pcmp_le(a.packet, b.packet), yes.packet, no.packet)};
}

/// Rounds to the nearest integer.
template <class T>
RNNKIT_INLINE Vec<T> nearest(Vec<T> value) {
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

/// The exponent field of a value that is not negative, as a number.
template <class T>
RNNKIT_INLINE Vec<T> exponent_field(Vec<T> value) {
  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t> bits[kLanes<T>];
  T fields[kLanes<T>];
  std::memcpy(bits, &value, sizeof bits);
  for (int lane = 0; lane < kLanes<T>; ++lane)
    fields[lane] = static_cast<T>(static_cast<int>(bits[lane] >> kMantissaBits<T>));
  return load(fields);
}

/// A correctly rounded square root, which Eigen's is not.
template <class T>
RNNKIT_INLINE Vec<T> sqrt(Vec<T> value) {
  T lanes[kLanes<T>];
  store(lanes, value);
  for (T& lane : lanes) lane = static_cast<T>(std::sqrt(double{lane}));
  return load(lanes);
}

/// The columns of a square with a register's lanes on each side.
template <class T>
RNNKIT_INLINE void load_transposed(Matrix<const T> from, Vec<T> (&columns)[kLanes<T>]) {
  eigen::PacketBlock<typename Vec<T>::Packet, kLanes<T>> square;
  RNNKIT_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) square.packet[i] = load(from.row(i)).packet;
  eigen::ptranspose(square);
  RNNKIT_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) columns[i] = {square.packet[i]};
}

template <class T>
inline constexpr int kSquareSide = kLanes<T>;

/// Transposes kSquareSide<T> rows of as many values.
template <class T>
RNNKIT_INLINE void transpose_square(Matrix<const T> from, Matrix<T> to) {
  Vec<T> columns[kLanes<T>];
  load_transposed(from, columns);
  RNNKIT_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) store(to.row(i), columns[i]);
}

#include "rnnkit/detail/simd/portable_narrow.inc"

}  // namespace portable
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
