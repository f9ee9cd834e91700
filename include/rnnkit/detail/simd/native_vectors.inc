// The part of the vocabulary that GCC's and Clang's vector types give, for registers of
// kVectorBytes. portable.hpp says what each word means.

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));

template <class T>
using Vec = std::conditional_t<std::is_same_v<T, float>, Floats, Doubles>;

template <class T>
inline constexpr int kLanes = kVectorBytes / int{sizeof(T)};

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

template <class V>
RNNKIT_INLINE V if_at_most(V a, V b, V yes, V no) {
  return a <= b ? yes : no;
}

using FloatBits = std::uint32_t __attribute__((vector_size(kVectorBytes)));
using DoubleBits = std::uint64_t __attribute__((vector_size(kVectorBytes)));

RNNKIT_INLINE FloatBits bits(Floats value) { return reinterpret_cast<FloatBits>(value); }
RNNKIT_INLINE DoubleBits bits(Doubles value) { return reinterpret_cast<DoubleBits>(value); }

using Wholes = std::int32_t __attribute__((vector_size(kVectorBytes)));

RNNKIT_INLINE Wholes splat_whole(std::int32_t value) { return Wholes{} + value; }
RNNKIT_INLINE Floats to_floats(Wholes value) { return __builtin_convertvector(value, Floats); }

RNNKIT_INLINE Floats swap_neighbours(Floats value) {
  const auto pairs = reinterpret_cast<DoubleBits>(value);
  return reinterpret_cast<Floats>(pairs << 32 | pairs >> 32);
}

template <class V>
RNNKIT_INLINE V magnitude(V value) {
  return reinterpret_cast<V>(bits(value) & (~decltype(bits(value)){} >> 1));
}

template <class V>
RNNKIT_INLINE V with_sign_of(V sign, V value) {
  return reinterpret_cast<V>((bits(sign) ^ bits(magnitude(sign))) | bits(value));
}

template <class V>
RNNKIT_INLINE V shift_to_exponent(V value) {
  return reinterpret_cast<V>(bits(value) << kMantissaBits<std::decay_t<decltype(value[0])>>);
}
