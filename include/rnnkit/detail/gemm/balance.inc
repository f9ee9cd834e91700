// Balancing input features for an integer precision.
//
// A feature that is a thousand times as large as its neighbours, with weights a thousandth of
// theirs, would take all the bits of a block of x and get none of the weights'. So each feature of
// x is multiplied by the norm of its column of weights, which are divided by it. That needs no
// data.

/// Whether one row outweighs all the others in most columns. Their norms then say nothing of the
/// features, and dividing by them would only put outliers into the other rows.
template <class T>
RNNKIT_INLINE bool one_row_dominates(const Unpacked<T>& weights, const T* squares, Index largest) {
  const T* heaviest = nullptr;
  T peak = -1;
  for (Index row = 0; row < weights.extent.rows; ++row) {
    const T value = weights.values.row(row)[largest];
    if (weights.zero_rows.contains(row) || value * value <= peak) continue;
    peak = value * value;
    heaviest = weights.values.row(row);
  }
  constexpr T kMostOfAColumn = T{7} / 8;
  Index columns = 0;
  for (Index column = 0; column < weights.extent.columns; ++column)
    columns += heaviest[column] * heaviest[column] > kMostOfAColumn * squares[column] ? 1 : 0;
  return 2 * columns > weights.extent.columns;
}

/// For the columns of one block of k, writes whole lines of factors for x, and of their reciprocals
/// for the weights. The largest factor is 1, so neither side can overflow.
template <class T>
void balance(const Unpacked<T>& weights, T* factors, T* reciprocals) {
  // A column of zeros, or of nearly zeros, all but removes its feature.
  constexpr T kLeastFactor = 0x1p-60;
  constexpr Index kRowsAhead = 8;
  const auto [rows, columns] = weights.extent;
  const Index padded = whole_lines<T>(columns);
  T* const squares = factors;
  copy<T>({}, {squares, 0}, {1, padded});
  for (Index row = 0; row < rows; ++row) {
    const T* const values = weights.values.row(row);
    for (Index column = 0; column < columns && !weights.zero_rows.contains(row);
         column += kLanes<T>) {
      const Vec<T> value = leading_half(load_up_to(values + column, columns - column));
      store(squares + column, fma(value, value, load(squares + column)));
      prefetch(values + column, kRowsAhead * weights.values.stride * Index{sizeof(T)});
    }
  }

  Index largest = 0;
  bool is_valid = true;
  for (Index column = 0; column < columns; ++column) {
    is_valid = is_valid && is_finite(squares[column]);
    if (squares[column] > squares[largest]) largest = column;
  }
  const Vec<T> most = splat(squares[largest]);
  const bool balances =
      is_valid && squares[largest] > 0 && !one_row_dominates(weights, squares, largest);
  for (Index column = 0; column < padded; column += kLanes<T>) {
    const Vec<T> factor =
        balances ? max(sqrt(load(squares + column) / most), splat(kLeastFactor)) : splat(T{1});
    store(factors + column, factor);
    store(reciprocals + column, splat(T{1}) / factor);
  }
}
