// The part of the vocabulary that GCC's and Clang's vector types give, for registers of
// kVectorBytes. portable.hpp says what each word means.

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));

template <class T>
using Vec = std::conditional_t<std::is_same_v<T, float>, Floats, Doubles>;

template <class T>
inline constexpr int kLanes = kVectorBytes / int{sizeof(T)};

/// The same bits, as another type of register.
template <class To, class From>
RNNKIT_INLINE To as(From value) {
  return reinterpret_cast<To>(value);
}

template <class T>
RNNKIT_INLINE Vec<T> load(const T* from) {
  Vec<T> value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
RNNKIT_INLINE void store(T* to, Vec<T> value) {
  // Unlike memcpy, this tells the compiler that only T's change, so pointers stay in registers.
  using Unaligned __attribute__((aligned(alignof(T)))) = Vec<T>;
  *reinterpret_cast<Unaligned*>(to) = value;
}

RNNKIT_INLINE float first_lane(Floats value) { return value[0]; }

template <class V>
RNNKIT_INLINE V select_le(V a, V b, V yes, V no) {
  return a <= b ? yes : no;
}

using FloatBits = std::uint32_t __attribute__((vector_size(kVectorBytes)));
using DoubleBits = std::uint64_t __attribute__((vector_size(kVectorBytes)));

RNNKIT_INLINE FloatBits bits(Floats value) { return as<FloatBits>(value); }
RNNKIT_INLINE DoubleBits bits(Doubles value) { return as<DoubleBits>(value); }

using Int32s = std::int32_t __attribute__((vector_size(kVectorBytes)));

RNNKIT_INLINE Int32s load_int32s(const float* from) { return as<Int32s>(load(from)); }
RNNKIT_INLINE Int32s splat_int32(std::int32_t value) { return Int32s{} + value; }
RNNKIT_INLINE Floats to_floats(Int32s value) { return __builtin_convertvector(value, Floats); }

/// Sums wrap round: only those of a row that is NaN anyway can overflow.
RNNKIT_INLINE Int32s wrapping_add(Int32s a, Int32s b) {
  return as<Int32s>(as<FloatBits>(a) + as<FloatBits>(b));
}

RNNKIT_INLINE Floats swap_neighbours(Floats value) {
  const auto pairs = as<DoubleBits>(value);
  return as<Floats>(pairs << 32 | pairs >> 32);
}

template <class V>
RNNKIT_INLINE V abs(V value) {
  return as<V>(bits(value) & (~decltype(bits(value)){} >> 1));
}

RNNKIT_INLINE Floats leading_half(Floats value) { return as<Floats>(bits(value) & kLeadingHalf); }

template <class V>
RNNKIT_INLINE V with_sign_of(V sign, V value) {
  return as<V>((bits(sign) ^ bits(abs(sign))) | bits(value));
}

template <class V>
RNNKIT_INLINE V shift_to_exponent(V value) {
  return as<V>(bits(value) << kMantissaBits<std::decay_t<decltype(value[0])>>);
}

template <class V>
RNNKIT_INLINE V exponent_field(V value) {
  using T = std::decay_t<decltype(value[0])>;
  const V unit_in_last_place = V{} + static_cast<T>(Index{1} << kMantissaBits<T>);
  return as<V>(bits(value) >> kMantissaBits<T> | bits(unit_in_last_place)) - unit_in_last_place;
}
