// Rounding rows of floats to integers, with a scale for each block of k.

/// No block of integers has a larger Euclidean norm, with a margin for rounding and for
/// leading_half(). By Cauchy and Schwarz, no sum of products of two such blocks can then leave
/// int32.
inline constexpr float kMaxNorm = 46'300;

/// The registers in two lines, which are enough to hide some latency and a loop's own work.
template <class T>
inline constexpr int kRunVectors = 2 * kLineVectors<T>;

/// One block of one row.
template <class T>
struct RowBlock {
  const T* values;
  const T* factors;  ///< May be null.
  Index count;

  /// A register of the block, with zero from `count` on.
  RNNKIT_INLINE Vec<T> at(Index k) const {
    if (k >= count) return splat(T{0});
    const Vec<T> value = load_up_to(values + k, count - k);
    return factors ? value * load(factors + k) : value;
  }

  /// The registers of two lines of the block, with zero from `count` on.
  RNNKIT_INLINE void load_run(Index k, Vec<T>* run) const {
    if (count - k < 2 * kLine<T>) {
      RNNKIT_UNROLL
      for (int v = 0; v < kRunVectors<T>; ++v) run[v] = at(k + v * kLanes<T>);
      return;
    }
    RNNKIT_UNROLL
    for (int v = 0; v < kRunVectors<T>; ++v) run[v] = load(values + k + v * kLanes<T>);
    if (!factors) return;
    RNNKIT_UNROLL
    for (int v = 0; v < kRunVectors<T>; ++v) run[v] = run[v] * load(factors + k + v * kLanes<T>);
  }
};

/// The largest magnitude and the sum of the squares of some values, in each lane.
template <class T>
struct Size {
  Vec<T> peak;
  Vec<T> squares;

  RNNKIT_INLINE void add(Vec<T> value) {
    peak = max(peak, abs(value));
    squares = fma(leading_half(value), leading_half(value), squares);
  }

  /// A power of two that keeps the squares of such values in range: mostly 1.
  RNNKIT_INLINE Vec<T> rescaling() const {
    const Vec<T> one = splat(T{1});
    const Vec<T> up = select_le(peak, splat(T{0}), one, splat(T{0x1p80}));
    return select_le(peak, splat(T{0x1p-40}), up,
                     select_le(peak, splat(T{0x1p40}), one, splat(T{0x1p-80})));
  }

  /// What one integer is worth, if none may exceed `most`. NaN if a value was not finite.
  RNNKIT_INLINE Vec<T> scale(T most) const {
    Vec<T> least = peak * splat(1 / most);
    if (most * most * kInt8Packing.block_values() > kMaxNorm * kMaxNorm)  // Never in int8.
      least = max(least, sqrt(squares) * splat(1 / kMaxNorm));
    return fma(squares, splat(T{0}), least);
  }
};

/// The Size of a block, in one register whose lanes are still to be combined. The result's bits do
/// not depend on the width of a register.
template <class T, bool Rescaled>
RNNKIT_INLINE Size<T> size_of(const RowBlock<T>& block, Vec<T> rescaling) {
  constexpr int kVectors = kRunVectors<T>;
  Size<T> sizes[kVectors];  // With "= {}", GCC would clear it in memory and keep it there.
  RNNKIT_UNROLL
  for (int v = 0; v < kVectors; ++v) sizes[v] = {splat(T{0}), splat(T{0})};
  for (Index k = 0; k < block.count; k += 2 * kLine<T>) {
    Vec<T> values[kVectors];
    block.load_run(k, values);
    RNNKIT_UNROLL
    for (int v = 0; v < kVectors; ++v) sizes[v].add(Rescaled ? values[v] * rescaling : values[v]);
  }
  RNNKIT_UNROLL
  for (int half = kVectors / 2; half > 0; half /= 2) {
    RNNKIT_UNROLL
    for (int v = 0; v < half; ++v) {
      sizes[v] = {max(sizes[v].peak, sizes[v + half].peak),
                  sizes[v].squares + sizes[v + half].squares};
    }
  }
  return sizes[0];
}

/// Raises a tiny scale to one that has a finite reciprocal.
template <class T>
RNNKIT_INLINE Vec<T> normal_scale(Vec<T> scale) {
  constexpr T kLeastNormal = std::numeric_limits<T>::min();
  return max(scale, splat(kLeastNormal));
}

/// Some rows' blocks at the same k: at most as many as a register has lanes.
template <class T>
struct RowBlocks {
  RowBlock<T> first;
  Index stride;
  Index rows;

  RNNKIT_INLINE RowBlock<T> operator[](Index row) const {
    return {first.values + row * stride, first.factors, first.count};
  }
};

/// Combines the lanes of each of some rows' registers, into a lane for each row. A sum has the
/// order of sum_of_lanes().
template <bool IsSum, class T>
RNNKIT_INLINE Vec<T> combine_lanes(Vec<T>* registers, Index rows) {
  if (rows == 1) return splat(IsSum ? sum_of_lanes(registers[0]) : max_of_lanes(registers[0]));
  for (Index row = rows; row < kLanes<T>; ++row) registers[row] = splat(T{0});
  Vec<T> lanes[kLanes<T>];
  load_transposed(Matrix<const T>{reinterpret_cast<const T*>(registers), kLanes<T>}, lanes);
  RNNKIT_UNROLL
  for (int half = kLanes<T> / 2; half > 0; half /= 2) {
    RNNKIT_UNROLL
    for (int i = 0; i < half; ++i)
      lanes[i] = IsSum ? lanes[i] + lanes[i + half] : max(lanes[i], lanes[i + half]);
  }
  return lanes[0];
}

/// The scale of a block whose squares must be rescaled to stay in range.
template <class T>
RNNKIT_NOINLINE T rescaled_scale(const RowBlock<T>& block, T rescaling, T most) {
  const Size<T> lanes = size_of<T, true>(block, splat(rescaling));
  const Size<T> size = {splat(max_of_lanes(lanes.peak)), splat(sum_of_lanes(lanes.squares))};
  return first_lane(normal_scale<T>(size.scale(most) / splat(rescaling)));
}

/// What one integer of each row is worth, in a lane for each.
template <class T>
RNNKIT_INLINE Vec<T> find_scales(const RowBlocks<T>& blocks, T most) {
  Vec<T> peaks[kLanes<T>], squares[kLanes<T>];
  for (Index row = 0; row < blocks.rows; ++row) {
    const Size<T> size = size_of<T, false>(blocks[row], splat(T{1}));
    peaks[row] = size.peak;
    squares[row] = size.squares;
  }
  const Size<T> size = {combine_lanes<false, T>(peaks, blocks.rows),
                        combine_lanes<true, T>(squares, blocks.rows)};
  const Vec<T> usual = normal_scale<T>(size.scale(most));
  if (max_of_lanes(abs(size.rescaling() - splat(T{1}))) == 0) return usual;

  T scales[kLanes<T>], rescalings[kLanes<T>];
  store(scales, usual);
  store(rescalings, size.rescaling());
  for (Index row = 0; row < blocks.rows; ++row) {
    if (rescalings[row] != 1) scales[row] = rescaled_scale(blocks[row], rescalings[row], most);
  }
  return load(scales);
}

// A Rounding has kPacking; measure(blocks, offsets), which returns the rows' scales and may store
// their offsets; and round(block, inverse, offset, header, integers), which writes the integers
// of whole runs and the header after its scale.

/// Rounds the block at `k` in every row. A scale takes a square root and a division, which several
/// rows share, with a lane for each.
template <class Rounding, class T>
RNNKIT_NOINLINE void round_rows(const Unpacked<T>& from, Index k, Matrix<T> headers,
                                Matrix<T> integers) {
  const Index count = std::min(from.extent.columns - k, Rounding::kPacking.block_values());
  for (Index first = 0; first < from.extent.rows; first += kLanes<T>) {
    const RowBlocks<T> blocks = {
        {from.values.row(first) + k, from.factors ? from.factors + k : nullptr, count},
        from.values.stride,
        std::min<Index>(from.extent.rows - first, kLanes<T>)};
    T scales[kLanes<T>], inverses[kLanes<T>], offsets[kLanes<T>] = {};
    const Vec<T> found = Rounding::measure(blocks, offsets);
    store(scales, found);
    store(inverses, splat(T{1}) / found);
    for (Index row = 0; row < blocks.rows; ++row) {
      T* const header = headers.row(first + row);
      *header = scales[row];
      Rounding::round(blocks[row], splat(inverses[row]), offsets[row], header,
                      integers.row(first + row));
    }
  }
}

template <class Rounding, class T>
void quantise_lhs(const Unpacked<T>& from, Matrix<T> to) {
  for (Index k = 0; k < from.extent.columns; k += Rounding::kPacking.block_values()) {
    round_rows<Rounding>(from, k, to, {to.data + kLine<T>, to.stride});
    to.data += Rounding::kPacking.lhs_block();
  }
}

/// Rounds each row as an lhs is rounded, then transposes the integers in words of four bytes,
/// or for smmla of eight.
template <class Rounding, class T, bool ForSmmla = false>
void quantise_rhs_transposed(const Unpacked<T>& from, T* panel, Index first_column) {
  constexpr Packing kPacking = Rounding::kPacking;
  constexpr Index kValues = kPacking.block_values();
  alignas(kLineBytes) T buffer[kLine<T> * kBlockLines];
  const Matrix<T> words = {buffer, kBlockLines};
  T* block = panel + first_column;
  for (Index k = 0; k < from.extent.columns; k += kValues, block += kPacking.rhs_block()) {
    const Index count = std::min(from.extent.columns - k, kValues);
    prefetch_block(from.values.from(0, k), {from.extent.rows, count}, kLine<T>);
    round_rows<Rounding>(from, k, {block, 1}, words);
    T* const lines = block + kPacking.header_lines * kLine<T>;
    const Extent extent = {from.extent.rows, kPacking.term_lines(count)};
    if constexpr (!ForSmmla) transpose<T>(words, {lines, kLine<T>}, extent);
    for (Index row = 0; ForSmmla && row < extent.rows; ++row) {
      for (Index word = 0; word < extent.columns; word += 2)
        std::memcpy(lines + word * kLine<T> + first_column + 2 * row, words.row(row) + word, 8);
    }
  }
}
