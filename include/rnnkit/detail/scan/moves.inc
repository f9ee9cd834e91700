// Copying and adding matrices with any strides, and summing along their rows.

template <bool Adds, class T>
RNNKIT_INLINE void put(T* to, Vec<T> value) {
  store(to, Adds ? load<T>(to) + value : value);
}

/// Goes value by value, with the longer side in the inner loop.
template <class T, bool Adds>
RNNKIT_INLINE void move_values(StridedMatrix<const T> from, StridedMatrix<T> to, Range rows,
                               Range columns) {
  if (rows.size() > columns.size())
    from = from.transposed(), to = to.transposed(), std::swap(rows, columns);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const T* const values = from.rows_from(row).data;
    T* const places = to.rows_from(row).data;
    RNNKIT_UNROLL_TWICE
    for (Index column = columns.begin; column < columns.end; ++column) {
      T& place = places[column * to.column_stride];
      const T value = values[column * from.column_stride];
      place = Adds ? place + value : value;
    }
  }
}

/// Takes registers where the destination's rows are contiguous, and the source's are contiguous,
/// constant or transposed. The rest goes value by value.
template <class T, bool Adds>
void move(const StridedMatrix<const T>& source, const StridedMatrix<T>& destination,
          Extent extent) {
  StridedMatrix<const T> from = source.rows_from(0);
  StridedMatrix<T> to = destination.rows_from(0);
  if (extent.columns == 1 || (to.column_stride != 1 && extent.rows > 1)) {
    from = from.transposed();
    to = to.transposed();
    extent = {extent.columns, extent.rows};
  }
  Extent done = {0, to.column_stride == 1 ? extent.columns / kLanes<T> * kLanes<T> : 0};
  if (from.column_stride == 1 || from.column_stride == 0) {
    for (; done.rows < extent.rows; ++done.rows) {
      const T* const values = from.data + done.rows * from.row_stride;
      T* const row = to.data + done.rows * to.row_stride;
      for (Index column = 0; column < done.columns; column += kLanes<T>)
        put<Adds>(row + column, from.column_stride == 1 ? load(values + column) : splat(*values));
    }
  } else if (from.row_stride == 1) {
    done.rows = extent.rows / kLanes<T> * kLanes<T>;
    for (Index column = 0; column < done.columns; column += kLanes<T>) {
      for (Index row = 0; row < done.rows; row += kLanes<T>) {
        Vec<T> rows[kLanes<T>];
        load_transposed(Matrix<const T>{from.data + row, from.column_stride}.from(column), rows);
        RNNKIT_UNROLL
        for (int i = 0; i < kLanes<T>; ++i)
          put<Adds>(to.data + (row + i) * to.row_stride + column, rows[i]);
      }
    }
  }
  move_values<T, Adds>(from, to, {0, done.rows}, {done.columns, extent.columns});
  move_values<T, Adds>(from, to, {done.rows, extent.rows}, {0, extent.columns});
}

/// The sum of the values that fill some lines, times any factors. No register's width changes it.
template <class T>
RNNKIT_INLINE T dot(const T* values, const T* factors, Index count) {
  Vec<T> sums[kLineVectors<T>];
  RNNKIT_UNROLL
  for (int v = 0; v < kLineVectors<T>; ++v) sums[v] = splat(T{0});
  for (Index line = 0; line < count; line += kLine<T>) {
    RNNKIT_UNROLL
    for (int v = 0; v < kLineVectors<T>; ++v) {
      const Index at = line + v * kLanes<T>;
      sums[v] = factors ? fma(load(values + at), load(factors + at), sums[v])
                        : sums[v] + load(values + at);
    }
  }
  return sum_of_line<T>(sums);
}

/// sum += a b
template <class T>
RNNKIT_INLINE void add_product(T* sum, Vec<T> a, Vec<T> b) {
  store(sum, fma(a, b, load<T>(sum)));
}
