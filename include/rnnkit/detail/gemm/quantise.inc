// Rounding rows of floats to integers, with a scale for each block of k.

/// No block of integers has a larger Euclidean norm, with a margin for rounding and for
/// leading_half(). By Cauchy and Schwarz, no sum of products of two such blocks can then leave
/// int32.
inline constexpr float kMaxNorm = 46'300;

/// One block of one row.
template <class T>
struct RowBlock {
  const T* values;
  const T* factors;  ///< May be null.
  Index count;

  /// A register that lies inside the block.
  RNNKIT_INLINE Vec<T> whole(Index k) const { return scaled(load(values + k), k); }
  /// A register of the block, with zero from `count` on.
  RNNKIT_INLINE Vec<T> at(Index k) const {
    return k < count ? scaled(load_up_to(values + k, count - k), k) : splat(T{0});
  }
  RNNKIT_INLINE Vec<T> scaled(Vec<T> value, Index k) const {
    return factors ? value * load(factors + k) : value;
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
    Vec<T> least = peak / splat(most);
    if (most * most * kInt8Packing.block_values() > kMaxNorm * kMaxNorm)  // Never in int8.
      least = max(least, sqrt(squares) * splat(1 / kMaxNorm));
    return fma(squares, splat(T{0}), least);
  }
};

/// The Size of a whole block, in every lane. Its bits do not depend on the width of a register.
template <class T, bool Rescaled>
RNNKIT_INLINE Size<T> size_of(const RowBlock<T>& block, Vec<T> rescaling) {
  constexpr int kVectors = 2 * kLineVectors<T>;  // Two lines hide some of the latency.
  Size<T> sizes[kVectors];  // With "= {}", GCC would clear it in memory and keep it there.
  RNNKIT_UNROLL
  for (int v = 0; v < kVectors; ++v) sizes[v] = {splat(T{0}), splat(T{0})};
  Index k = 0;
  for (; !Rescaled && k + 2 * kLine<T> <= block.count; k += 2 * kLine<T>) {
    RNNKIT_UNROLL
    for (int v = 0; v < kVectors; ++v) sizes[v].add(block.whole(k + v * kLanes<T>));
  }
  for (; k < block.count; k += 2 * kLine<T>) {
    RNNKIT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec<T> value = block.at(k + v * kLanes<T>);
      sizes[v].add(Rescaled ? value * rescaling : value);
    }
  }
  RNNKIT_UNROLL
  for (int half = kVectors / 2; half > 0; half /= 2) {
    RNNKIT_UNROLL
    for (int v = 0; v < half; ++v) {
      sizes[v] = {max(sizes[v].peak, sizes[v + half].peak),
                  sizes[v].squares + sizes[v + half].squares};
    }
  }
  return {splat(max_of_lanes(sizes[0].peak)), splat(sum_of_lanes(sizes[0].squares))};
}

/// Raises a tiny scale to one that has a finite reciprocal.
template <class T>
RNNKIT_INLINE Vec<T> normal_scale(Vec<T> scale) {
  constexpr T kLeastNormal = std::numeric_limits<T>::min();
  return max(scale, splat(kLeastNormal));
}

template <class T>
RNNKIT_NOINLINE T scale_of(const RowBlock<T>& block, T most) {
  const Size<T> size = size_of<T, false>(block, splat(T{1}));
  const Vec<T> rescaling = size.rescaling();
  if (first_lane(rescaling) == 1) return first_lane(normal_scale<T>(size.scale(most)));
  return first_lane(normal_scale<T>(size_of<T, true>(block, rescaling).scale(most) / rescaling));
}

/// Some rows' blocks at the same k: at most a line of them.
template <class T>
struct RowBlocks {
  const Unpacked<T>& from;
  Range rows;
  Index first;
  Index most;

  RNNKIT_INLINE RowBlock<T> operator[](Index row) const {
    return {from.values.row(row) + first, from.factors ? from.factors + first : nullptr,
            std::min(from.extent.columns - first, most)};
  }
};

/// Starts each row's header with scale_of() its block. That takes a division and a square root,
/// which several rows share, with a lane for each.
template <class T>
RNNKIT_NOINLINE void find_scales(const RowBlocks<T>& blocks, T most, Matrix<T> headers) {
  constexpr Index kLeastRows = 4;
  const Range rows = blocks.rows;
  T peaks[kLine<T>] = {}, squares[kLine<T>] = {}, scales[kLine<T>] = {};
  if (rows.size() >= kLeastRows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Size<T> size = size_of<T, false>(blocks[row], splat(T{1}));
      peaks[row - rows.begin] = first_lane(size.peak);
      squares[row - rows.begin] = first_lane(size.squares);
    }
    for (Index lane = 0; lane < rows.size(); lane += kLanes<T>) {
      const Size<T> size = {load(peaks + lane), load(squares + lane)};
      const Vec<T> zero = splat(T{0}), change = abs(size.rescaling() - splat(T{1}));
      store(scales + lane, select_le(change, zero, normal_scale<T>(size.scale(most)), zero));
    }
  }
  for (Index row = rows.begin; row < rows.end; ++row) {
    const T found = scales[row - rows.begin];
    *headers.row(row) = found > 0 ? found : scale_of(blocks[row], most);
  }
}

// A Rounding has kPacking; measure(blocks, headers), which starts each header with its scale; and
// round(block, inverse, header, integers), which writes whole registers of integers and the rest of
// the header.

/// Rounds the block at `k` in up to a line of rows. A scale takes long to find, so those of all the
/// rows are found first, and the CPU overlaps them.
template <class Rounding, class T>
RNNKIT_INLINE void round_rows(const Unpacked<T>& from, Range rows, Index k, Matrix<T> headers,
                              Matrix<T> integers) {
  const RowBlocks<T> blocks = {from, rows, k, Rounding::kPacking.block_values()};
  Rounding::measure(blocks, headers);
  for (Index row = rows.begin; row < rows.end; ++row) {
    Rounding::round(blocks[row], splat(1 / *headers.row(row)), headers.row(row), integers.row(row));
  }
}

template <class Rounding, class T>
void quantise_lhs(const Unpacked<T>& from, Matrix<T> to) {
  const Range rows = {0, from.extent.rows};
  for (Index row = 0; row < rows.end; row += kLine<T>) {
    Matrix<T> block = to;
    for (Index k = 0; k < from.extent.columns; k += Rounding::kPacking.block_values()) {
      round_rows<Rounding>(from, rows.block(row, kLine<T>), k, block,
                           {block.data + kLine<T>, block.stride});
      block.data += Rounding::kPacking.lhs_block();
    }
  }
}

/// Rounds each row as an lhs is rounded, then transposes the integers in words of four bytes.
template <class Rounding, class T>
void quantise_rhs_transposed(const Unpacked<T>& from, T* panel, Index first_column) {
  constexpr Packing kPacking = Rounding::kPacking;
  constexpr Index kValues = kPacking.block_values(), kValuesPerWord = kValues / kBlockLines;
  alignas(kLineBytes) T buffer[kLine<T> * kBlockLines];
  const Matrix<T> words = {buffer, kBlockLines};
  T* block = panel + first_column;
  for (Index k = 0; k < from.extent.columns; k += kValues, block += kPacking.rhs_block()) {
    const Index count = std::min(from.extent.columns - k, kValues);
    prefetch_block(from.values.from(0, k), {from.extent.rows, count}, kLine<T>);
    round_rows<Rounding>(from, {0, from.extent.rows}, k, {block, 1}, words);
    transpose<T>(words, {block + kPacking.header_lines * kLine<T>, kLine<T>},
                 {from.extent.rows, ceil_div(count, kValuesPerWord)});
  }
}
