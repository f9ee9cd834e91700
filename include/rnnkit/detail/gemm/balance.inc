// Balancing the two sides of a product in an integer precision.
//
// A block of k has one scale on each side. So a k that is large on one side and small on the other
// takes all the bits of the first and gets none of the second. Dividing that k on one side by a
// factor, and multiplying it on the other, changes no product and shares the bits out.

// ---- Input features ----------------------------------------------------------------------------
// In x w', a feature in large units has small weights. So each feature of x is multiplied by the
// norm of its column of weights, which are divided by it. That needs no data.

/// The sums of the squares of each column of one block of weights.
template <class T>
class ColumnSquares {
 public:
  RNNKIT_INLINE explicit ColumnSquares(const Unpacked<T>& weights)
      : rows_(weights.extent.rows), padded_(whole_lines<T>(weights.extent.columns)) {
    const Index group_rows = std::clamp<Index>(rows_ / (8 * kMostTrimmed), 1, 8);
    const Index groups = ceil_div(rows_, group_rows);
    const Index trimmed = std::min(groups / 8, kMostTrimmed);
    copy<T>({}, {rest_, 0}, {1, padded_});
    copy<T>({}, {largest_[0], kMostColumns}, {kMostTrimmed, padded_});
    for (Index row = 0; row < rows_; row += group_rows)
      add_group(weights, Range{0, rows_}.block(row, group_rows), trimmed);

    const Vec<T> growth = splat(static_cast<T>(groups) / static_cast<T>(groups - trimmed));
    for (Index column = 0; column < padded_; column += kLanes<T>) {
      Vec<T> all = load(rest_ + column);
      store(rest_ + column, all * growth);
      for (Index rank = 0; rank < trimmed; ++rank) all = all + load(largest_[rank] + column);
      store(largest_[0] + column, all);
    }
  }

  RNNKIT_INLINE T all(Index column) const { return largest_[0][column]; }
  /// A column's sum, as if its few largest groups of rows were like its others.
  RNNKIT_INLINE T trimmed(Index column) const { return rest_[column]; }
  RNNKIT_INLINE bool has_outliers(Index column) const { return all(column) > 4 * trimmed(column); }

  /// The median of the trimmed sums that are not zero, to six bits, by bisection of those bits.
  RNNKIT_INLINE T median() const {
    constexpr std::uint32_t kLastBit = 1U << (kMantissaBits<T> - 6);
    constexpr T kLeastNormal = std::numeric_limits<T>::min();
    const T half = count_from(kLeastNormal) / 2;
    std::uint32_t bits = 0;
    for (std::uint32_t bit = 1U << 30; bit >= kLastBit; bit /= 2) {
      const std::uint32_t more = bits | bit;
      if (count_from(read<T>(&more)) > half) bits = more;
    }
    return read<T>(&bits);
  }

 private:
  static constexpr Index kMostTrimmed = 4;
  static constexpr Index kMostColumns = kInt8Packing.block_values();

  /// Keeps each column's largest groups in order, and sums the others.
  RNNKIT_INLINE void add_group(const Unpacked<T>& weights, Range rows, Index trimmed) {
    const Index columns = weights.extent.columns;
    for (Index column = 0; column < columns; column += kLanes<T>) {
      Vec<T> sum = splat(T{0});
      for (Index row = rows.begin; row < rows.end; ++row) {
        if (weights.zero_rows.contains(row)) continue;
        const T* const values = weights.values.row(row) + column;
        const Vec<T> value = leading_half(load_up_to(values, columns - column));
        sum = fma(value, value, sum);
        prefetch(values, 8 * weights.values.stride * Index{sizeof(T)});
      }
      for (Index rank = 0; rank < trimmed; ++rank) {
        const Vec<T> kept = load(largest_[rank] + column);
        store(largest_[rank] + column, max(sum, kept));
        sum = min(sum, kept);
      }
      store(rest_ + column, load(rest_ + column) + sum);
    }
  }

  RNNKIT_INLINE T count_from(T least) const {
    Vec<T> count = splat(T{0});
    for (Index column = 0; column < padded_; column += kLanes<T>)
      count = count + select_le(splat(least), load(rest_ + column), splat(T{1}), splat(T{0}));
    return sum_of_lanes(count);
  }

  Index rows_;
  Index padded_;
  T rest_[kMostColumns];
  T largest_[kMostTrimmed][kMostColumns];
};

/// Writes the square of each feature's factor, and returns the largest; or 0 if one could
/// overflow. An outlier says nothing of a feature's units, and counting it would make that feature
/// take all the bits of x. But a few ordinary weights among tiny ones are all that a sparse column
/// has, and leaving them out would round its feature away.
template <class T>
RNNKIT_INLINE T find_squared_factors(const Unpacked<T>& weights, T* factors) {
  // In the same units, a sparse column has a smaller norm than a dense one.
  constexpr T kDenseOverSparse = 8;
  const auto [rows, columns] = weights.extent;
  const ColumnSquares<T> squares(weights);
  Index with_outliers = 0;
  T ceiling = 0;
  for (Index column = 0; column < columns; ++column) {
    if (!is_finite(kDenseOverSparse * squares.all(column))) return 0;
    with_outliers += squares.has_outliers(column) ? 1 : 0;
    if (squares.trimmed(column) > ceiling) ceiling = squares.trimmed(column);
  }
  const bool are_rare = with_outliers <= ceil_div(columns, 8);
  const T typical = squares.median();
  const T large_weight = 64 * typical / static_cast<T>(rows);  // Eight times the usual, squared.

  T largest = 0;
  for (Index column = 0; column < columns; ++column) {
    const T all = squares.all(column);
    T factor = squares.trimmed(column);
    const bool is_stray = are_rare && all > large_weight && factor > all * T{0x1p-24};
    if (squares.has_outliers(column) && !is_stray) {
      factor = kDenseOverSparse * all;
      // Weights that may yet be outliers count only as far as some other column bears them out.
      if (0 < ceiling && ceiling < factor) factor = ceiling;
    }
    // The columns of a trained model differ by half even in like units, where x loses by balancing.
    constexpr T kAlike = T{9} / 4;
    if (factor < typical * kAlike && typical < factor * kAlike) factor = typical;
    factors[column] = factor;
    if (factor > largest) largest = factor;
  }
  return largest;
}

/// For the columns of one block of k, writes whole lines of factors for x, and of their reciprocals
/// for the weights. The largest factor is 1, so x cannot overflow.
template <class T>
void balance_features(const Unpacked<T>& weights, T* factors, T* reciprocals) {
  // A column of zeros, or of nearly zeros, all but removes its feature.
  constexpr T kLeastFactor = 0x1p-60;
  const Index padded = whole_lines<T>(weights.extent.columns);
  copy<T>({}, {factors, 0}, {1, padded});
  const T largest = find_squared_factors(weights, factors);
  for (Index column = 0; column < padded; column += kLanes<T>) {
    const Vec<T> factor =
        largest > 0 ? max(sqrt(load(factors + column) / splat(largest)), splat(kLeastFactor))
                    : splat(T{1});
    store(factors + column, factor);
    store(reciprocals + column, splat(T{1}) / factor);
  }
}

// ---- Weight gradients --------------------------------------------------------------------------
// In g' x, k runs over steps and sequences. A row with a vanishing gradient may hold all that there
// is of a feature, and one with no gradient may hold padding of any size. So each row of g is
// divided by its norm, and that row of x is multiplied by it.

/// Sums the squares of a row times a power of two, with the same bits in any width of register.
template <class T, bool Rescaled>
RNNKIT_INLINE T sum_of_squares(const T* row, Index count, T rescaling = 1) {
  Vec<T> sums[kLineVectors<T>];
  RNNKIT_UNROLL
  for (Vec<T>& sum : sums) sum = splat(T{0});
  Index k = 0;
  for (; !Rescaled && k + kLine<T> <= count; k += kLine<T>) {
    RNNKIT_UNROLL
    for (int v = 0; v < kLineVectors<T>; ++v) {
      const Vec<T> value = load(row + k + v * kLanes<T>);
      sums[v] = fma(value, value, sums[v]);
    }
  }
  for (; k < count; k += kLine<T>) {
    RNNKIT_UNROLL
    for (int v = 0; v < kLineVectors<T>; ++v) {
      const Vec<T> value =
          RowBlock<T>{row, nullptr, count}.at(k + v * kLanes<T>) * splat(rescaling);
      sums[v] = fma(value, value, sums[v]);
    }
  }
  return sum_of_line<T>(sums);
}

/// Writes whole lines of the norm of each row of gradients, and of their reciprocals.
template <class T>
void balance_rows(const Unpacked<T>& grads, T* norms, T* reciprocals) {
  const auto [rows, columns] = grads.extent;
  T* const squares = norms;
  T* const rescalings = reciprocals;
  for (Index row = 0; row < whole_lines<T>(rows); ++row) {
    squares[row] = row < rows ? sum_of_squares<T, false>(grads.values.row(row), columns) : 1;
    rescalings[row] = 1;
    if (T{0x1p-80} < squares[row] && squares[row] < T{0x1p80}) continue;
    rescalings[row] = squares[row] < 1 ? T{0x1p80} : T{0x1p-80};
    squares[row] = sum_of_squares<T, true>(grads.values.row(row), columns, rescalings[row]);
  }
  for (Index row = 0; row < whole_lines<T>(rows); row += kLanes<T>) {
    const Vec<T> norm = sqrt(load(squares + row)) / load(rescalings + row);
    store(norms + row, norm);
    store(reciprocals + row, splat(T{1}) / normal_scale<T>(norm));
  }
}
