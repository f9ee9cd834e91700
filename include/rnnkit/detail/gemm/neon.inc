// The inner loops of NEON's tiles. NEON cannot broadcast a value from memory into a multiplication,
// but it can take any lane of a register. So a tile loads several terms of each row at once.
// The multiplications are in assembly, because compilers put copies around the intrinsics.

/// How an Arithmetic loads a register of a panel, and multiplies it by one lane of a row's terms.
template <class Arithmetic>
struct ByLane;

template <class T, class Weight>
struct ByLane<FloatArithmetic<T, Weight>> {
  using Terms = Vec<T>;

  static RNNKIT_INLINE Vec<T> weights(const T* panel, Index term, int vector) {
    return FloatArithmetic<T, Weight>::weights(panel, term, vector);
  }
  template <int Lane>
  static RNNKIT_INLINE Vec<T> add(Vec<T> sum, Vec<T> weights, Terms terms) {
    if constexpr (std::is_same_v<T, float>) {
      asm("fmla %0.4s, %1.4s, %2.s[%c3]" : "+w"(sum) : "w"(weights), "w"(terms), "i"(Lane));
    } else {
      asm("fmla %0.2d, %1.2d, %2.d[%c3]" : "+w"(sum) : "w"(weights), "w"(terms), "i"(Lane));
    }
    return sum;
  }
};

template <>
struct ByLane<Int16Arithmetic<float, false>> {
  using Terms = int16x8_t;

  /// The first k of each column, and then the second.
  static RNNKIT_INLINE int16x8_t weights(const float* panel, Index term, int vector) {
    constexpr uint8x16_t kOrder = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return as<int16x8_t>(
        vqtbl1q_u8(read<uint8x16_t>(panel + term * kLine<float> + Index{vector} * 4), kOrder));
  }
  template <int Lane>
  static RNNKIT_INLINE Int32s add(Int32s sum, int16x8_t weights, Terms terms) {
    asm("smlal %0.4s, %1.4h, %2.h[%c3]" : "+w"(sum) : "w"(weights), "x"(terms), "i"(2 * Lane));
    asm("smlal2 %0.4s, %1.8h, %2.h[%c3]" : "+w"(sum) : "w"(weights), "x"(terms), "i"(2 * Lane + 1));
    return sum;
  }
};

template <>
struct ByLane<Int8InQuads<float, kCpuDotProduct>> {
  using Terms = Int32s;

  static RNNKIT_INLINE Int32s weights(const float* panel, Index term, int vector) {
    return load_int32s(panel + term * kLine<float> + Index{vector} * 4);
  }
  template <int Lane>
  static RNNKIT_INLINE Int32s add(Int32s sum, Int32s weights, Terms terms) {
    return add_quads_by_lane<Lane>(sum, weights, terms);
  }
};

using Int8InMatrices = Int8InQuads<float, kCpuDotProduct | kCpuInt8Matrices>;
template <>
struct ByLane<Int8InMatrices> : ByLane<Int8InQuads<float, kCpuDotProduct>> {};

template <class Arithmetic, int Lane, int Rows, int Vectors, class T, class Terms, class Sum>
RNNKIT_INLINE void add_lanes_from(const Terms (&held)[Rows], Matrix<const T> rhs, Index first,
                                  Sum (&sums)[Rows][Vectors]) {
  RNNKIT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const auto weights = ByLane<Arithmetic>::weights(rhs.row(v / kLineVectors<T>), first + Lane,
                                                     v % kLineVectors<T>);
    RNNKIT_UNROLL
    for (int r = 0; r < Rows; ++r)
      sums[r][v] = ByLane<Arithmetic>::template add<Lane>(sums[r][v], weights, held[r]);
  }
  if constexpr (Lane + 1 < kLanes<T>) add_lanes_from<Arithmetic, Lane + 1>(held, rhs, first, sums);
}

/// smmla multiplies two rows by two columns over eight bytes, which is twice the work of an sdot.
/// A panel has four bytes of each column in a line, so two lines are interleaved on the way.
template <int Rows>
RNNKIT_INLINE Index add_by_matrices(Matrix<const float> lhs, Matrix<const float> rhs, Index terms,
                                    Int32s (&sums)[Rows][4]) {
  using Panel = ByLane<Int8InQuads<float, kCpuDotProduct>>;
  constexpr int kPairs = Rows / 2;
  Int32s squares[kPairs][8] = {};
  Index term = 0;
  for (; term + 2 <= terms; term += 2) {
    Int32s pairs[kPairs];
    RNNKIT_UNROLL
    for (int p = 0; p < kPairs; ++p) {
      pairs[p] = vcombine_s32(read<int32x2_t>(lhs.row(2 * p) + term),
                              read<int32x2_t>(lhs.row(2 * p + 1) + term));
    }
    RNNKIT_UNROLL
    for (int v = 0; v < 4; ++v) {
      const Int32s first = Panel::weights(rhs.data, term, v),
                   second = Panel::weights(rhs.data, term + 1, v);
      const Int32s columns[] = {vzip1q_s32(first, second), vzip2q_s32(first, second)};
      RNNKIT_UNROLL
      for (int i = 0; i < 2 * kPairs; ++i) {
        Int32s& square = squares[i % kPairs][2 * v + i / kPairs];
        square = add_matrix_product(square, pairs[i % kPairs], columns[i / kPairs]);
      }
    }
  }
  RNNKIT_UNROLL
  for (int i = 0; i < Rows * 4; ++i) {
    const int r = i / 4, v = i % 4;
    const Int32s left = squares[r / 2][2 * v], right = squares[r / 2][2 * v + 1];
    sums[r][v] = r % 2 == 0 ? lower_halves(left, right) : upper_halves(left, right);
  }
  return term;
}

/// Overloads tile.inc's add_first_terms() for each Arithmetic that goes by lane.
template <class Arithmetic, int Rows, int Vectors, class T, class Sum,
          class Terms = typename ByLane<Arithmetic>::Terms>
RNNKIT_INLINE Index add_first_terms(Arithmetic /*tag*/, Matrix<const T> lhs, Matrix<const T> rhs,
                                    Index terms, Sum (&sums)[Rows][Vectors]) {
  // With fewer rows, interleaving costs what smmla saves.
  if constexpr (std::is_same_v<Arithmetic, Int8InMatrices> && Rows == 4)
    return add_by_matrices(lhs, rhs, terms, sums);
  Index term = 0;
  for (; term + kLanes<T> <= terms; term += kLanes<T>) {
    Terms held[Rows];
    RNNKIT_UNROLL
    for (int r = 0; r < Rows; ++r) held[r] = read<Terms>(lhs.row(r) + term);
    add_lanes_from<Arithmetic, 0>(held, rhs, term, sums);
  }
  return term;
}
