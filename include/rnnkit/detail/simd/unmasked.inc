// The words that targets share whose registers have no masks and are narrower than a line. Such a
// target has defined load_transposed.

RNNKIT_INLINE Floats widen(const BFloat16* columns, int vector) {
  constexpr int kHalf = int{kLine<float>} / 2 / kLanes<float>;  // The registers in half a line.
  const FloatBits words =
      bits(load(reinterpret_cast<const float*>(columns) + Index{vector % kHalf} * kLanes<float>));
  return as<Floats>(vector < kHalf ? words << 16 : words & 0xFFFF0000U);
}

template <class T>
RNNKIT_INLINE Vec<T> load_first(const T* from, Index count) {
  Vec<T> value = {};
  RNNKIT_UNROLL
  for (int lane = 0; lane < kLanes<T> - 1; ++lane) {
    if (lane >= count) break;
    value[lane] = from[lane];
  }
  return value;
}

template <class T>
RNNKIT_INLINE void store_first(T* to, Vec<T> value, Index count) {
  RNNKIT_UNROLL
  for (int lane = 0; lane < kLanes<T> - 1; ++lane) {
    if (lane >= count) break;
    to[lane] = value[lane];
  }
}

template <class T>
inline constexpr int kSquareSide = kLanes<T>;

template <class T>
RNNKIT_INLINE void transpose_square(Matrix<const T> from, Matrix<T> to) {
  Vec<T> columns[kLanes<T>];
  load_transposed(from, columns);
  RNNKIT_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) store(to.row(i), columns[i]);
}
