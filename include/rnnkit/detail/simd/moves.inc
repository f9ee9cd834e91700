// Copying, adding, transposing and summing matrices of any extent.

template <class T>
inline constexpr int kLineVectors = int{kLine<T>} / kLanes<T>;

/// Touches no more than `count` values, which may be more or fewer than a register holds.
template <class T>
RNNKIT_INLINE Vec<T> load_up_to(const T* from, Index count) {
  return count >= kLanes<T> ? load(from) : load_first(from, count);
}

template <class T>
RNNKIT_INLINE void store_up_to(T* to, Vec<T> value, Index count) {
  count >= kLanes<T> ? store(to, value) : store_first(to, value, count);
}

/// Fills a line with up to `count` values, and then zeros.
template <class T>
RNNKIT_INLINE void copy_to_line(const T* from, Index count, T* line) {
  RNNKIT_UNROLL
  for (Index lane = 0; lane < kLine<T>; lane += kLanes<T>)
    store(line + lane, lane < count ? load_up_to(from + lane, count - lane) : splat(T{0}));
}

template <class T>
RNNKIT_INLINE void copy_from_line(const T* line, Index count, T* to) {
  RNNKIT_UNROLL
  for (Index lane = 0; lane < kLine<T>; lane += kLanes<T>) {
    if (lane < count) store_up_to(to + lane, load(line + lane), count - lane);
  }
}

/// Adds the upper half of a line of registers to the lower, until one value is left.
template <class T>
RNNKIT_INLINE T sum_of_line(Vec<T>* line) {
  RNNKIT_UNROLL
  for (int half = kLineVectors<T> / 2; half > 0; half /= 2) {
    RNNKIT_UNROLL
    for (int v = 0; v < half; ++v) line[v] = line[v] + line[v + half];
  }
  if constexpr (std::is_same_v<T, float>) {
    return sum_of_lanes(line[0]);
  } else {
    T lanes[kLanes<T>];
    store(lanes, line[0]);
    for (int half = kLanes<T> / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
  }
}

/// Prefetches what lies so many rows below a block. The hardware loses track of many short runs.
template <class T>
RNNKIT_INLINE void prefetch_block(Matrix<const T> block, Extent extent, Index rows_ahead) {
  for (Index row = 0; row < extent.rows; ++row) {
    for (Index column = 0; column < extent.columns; column += kLine<T>)
      prefetch(block.row(row) + column, rows_ahead * block.stride * Index{sizeof(T)});
  }
}

template <class T>
void copy(Matrix<const T> from, Matrix<T> to, Extent extent) {
  if (!from.data) {
    for (Index row = 0; row < extent.rows; ++row) {
      T* const values = to.row(row);
      for (Index column = 0; column < extent.columns; ++column) values[column] = 0;
    }
  } else if (extent.columns < kLanes<T>) {
    for (Index column = 0; column < extent.columns; ++column) {
      for (Index row = 0; row < extent.rows; ++row) to.row(row)[column] = from.row(row)[column];
    }
  } else {
    const Index last = extent.columns - kLanes<T>;  // This vector may overlap the one before.
    for (Index row = 0; row < extent.rows; ++row) {
      for (Index column = 0; column < last; column += kLanes<T>)
        store(to.row(row) + column, load(from.row(row) + column));
      store(to.row(row) + last, load(from.row(row) + last));
    }
  }
}

template <class T>
void add(Matrix<const T> from, Matrix<T> to, Extent extent) {
  for (Index row = 0; row < extent.rows; ++row) {
    for (Index column = 0; column < extent.columns; column += kLanes<T>) {
      const Index left = extent.columns - column;
      T* const sum = to.row(row) + column;
      store_up_to(sum, load_up_to<T>(sum, left) + load_up_to(from.row(row) + column, left), left);
    }
  }
}

/// Takes a line's width of rows at a time, so that it writes whole cache lines.
template <class T>
void transpose(Matrix<const T> from, Matrix<T> to, Extent extent) {
  constexpr Index kSide = kSquareSide<T>;
  const Extent squares = {extent.rows / kSide * kSide, extent.columns / kSide * kSide};
  for (Index first = 0; first < squares.rows; first += kLine<T>) {
    const Index last = std::min(first + kLine<T>, squares.rows);
    for (Index column = 0; column < squares.columns; column += kSide) {
      if (column % kLine<T> == 0)
        prefetch_block<T>(from.from(first, column), {last - first, 1}, kLine<T>);
      for (Index row = first; row < last; row += kSide) {
        transpose_square(Matrix<const T>{from.row(row) + column, from.stride},
                         Matrix<T>{to.row(column) + row, to.stride});
      }
    }
  }
  for (Index row = 0; row < extent.rows; ++row) {
    const Index done = row < squares.rows ? squares.columns : 0;
    for (Index column = done; column < extent.columns; ++column) {
      to.row(column)[row] = from.row(row)[column];
    }
  }
}

template <class T, int Vectors>
RNNKIT_INLINE void sum_some_columns(Matrix<const T> from, Matrix<const T> factors, Extent extent,
                                    T* sums) {
  Vec<T> partial[Vectors];
  RNNKIT_UNROLL
  for (int v = 0; v < Vectors; ++v) partial[v] = splat(T{0});
  for (Index row = 0; row < extent.rows; ++row) {
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec<T> value = load_up_to(from.row(row) + v * kLanes<T>, extent.columns);
      partial[v] =
          factors.data
              ? fma(value, load_up_to(factors.row(row) + v * kLanes<T>, extent.columns), partial[v])
              : partial[v] + value;
    }
  }
  RNNKIT_UNROLL
  for (int v = 0; v < Vectors; ++v) store_up_to(sums + v * kLanes<T>, partial[v], extent.columns);
}

template <class T>
void sum_rows(Matrix<const T> from, Matrix<const T> factors, Extent extent, T* sums) {
  constexpr int kVectors = 4;  // Enough to hide the latency of an addition.
  constexpr Index kWide = Index{kVectors} * kLanes<T>;
  Index column = 0;
  for (; column + kWide <= extent.columns; column += kWide) {
    sum_some_columns<T, kVectors>(from.from(0, column), factors.from(0, column),
                                  {extent.rows, kWide}, sums + column);
  }
  for (; column < extent.columns; column += kLanes<T>) {
    sum_some_columns<T, 1>(from.from(0, column), factors.from(0, column),
                           {extent.rows, extent.columns - column}, sums + column);
  }
}
