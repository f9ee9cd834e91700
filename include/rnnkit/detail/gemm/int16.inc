// The GEMM in int16. Every sum of a block is exact, so its bits do not depend on the instructions.

inline constexpr float kInt16Max = 32'767;

template <class T>
struct RoundToInt16 {
  static constexpr Packing kPacking = kInt16Packing;

  static RNNKIT_INLINE void measure(const RowBlocks<T>& blocks, Matrix<T> headers) {
    find_scales(blocks, kInt16Max, headers);
  }

  static RNNKIT_INLINE void round(const RowBlock<T>& block, Vec<T> inverse, T* /*header*/,
                                  T* integers) {
    auto* const to = reinterpret_cast<std::int16_t*>(integers);
    Index k = 0;
    for (; k + 2 * kLine<T> <= block.count; k += 2 * kLine<T>) {
      RNNKIT_UNROLL
      for (int v = 0; v < 2 * kLineVectors<T>; ++v)
        store_int16s(to + k + v * kLanes<T>, block.whole(k + v * kLanes<T>) * inverse);
    }
    for (; k < round_up(block.count, 2); k += kLanes<T>)
      store_int16s(to + k, block.at(k) * inverse);
  }
};

template <class T, bool Vnni>
struct Int16Arithmetic {
  using Scalar = T;
  using Sum = Int32s;
  static constexpr Packing kPacking = kInt16Packing;
  /// Without VNNI a sum waits only for an addition, so twelve keep the CPU busy.
  static constexpr int kSums = Vnni ? kAccumulators : std::min(kAccumulators, 12);
  static constexpr Index kTermValues = 2;
  static constexpr Index kTermBytes = kLineBytes;
  static constexpr Index kLhsTermBytes = sizeof(std::int32_t);

  static RNNKIT_INLINE Sum add_term(Sum sum, const T* lhs, const T* panel, Index term, int vector) {
    return add_pairs<Vnni>(sum, load_int32s(panel + term * kLine<T> + vector * kLanes<T>),
                           splat_int32(read<std::int32_t>(lhs + term)));
  }
  static RNNKIT_INLINE Vec<T> to_real(Sum sum, const T* /*of_row*/, const T* /*of_columns*/) {
    return to_floats(sum);
  }
};

/// Rounds one block of k in some columns. Its k runs down the rows, so each lane is a column.
template <class T>
class ColumnRounder {
 public:
  /// A block of this many columns stays in L2 from when it is measured until it is rounded.
  static constexpr Index kMaxColumns = 256;

  RNNKIT_INLINE ColumnRounder(const Unpacked<T>& from, Range rows, Range columns)
      : values_(from.values.from(0, columns.begin)),
        factors_(from.factors),
        rows_(rows),
        zero_rows_(from.zero_rows),
        columns_(columns.size()),
        vectors_(whole_lines<T>(columns_) / kLanes<T>) {}

  /// `to` has a row for each panel, from the block's line of scales on.
  RNNKIT_INLINE void round(Matrix<T> to) const {
    Size<T> sizes[kMaxVectors];
    for (Index v = 0; v < vectors_; ++v) sizes[v] = Size<T>{};
    for (Index row = rows_.begin; row < rows_.end; row += kRowsAtOnce) {
      for (Index v = 0; v < vectors_; ++v) {
        Size<T> size = sizes[v];
        Vec<T> values[kRowsAtOnce];
        load_rows(row, v, values);
        RNNKIT_UNROLL
        for (Index i = 0; i < kRowsAtOnce; ++i) {
          size.add(values[i]);
          prefetch(values_.data,
                   ((row + kRowsAtOnce + i) * values_.stride + v * kLanes<T>)*Index{sizeof(T)});
        }
        sizes[v] = size;
      }
    }

    Vec<T> inverses[kMaxVectors];
    for (Index v = 0; v < vectors_; ++v) {
      const Vec<T> scale = scale_of_columns(sizes[v], v);
      store(first_line(to, v), scale);
      inverses[v] = splat(T{1}) / scale;
    }

    for (Index row = rows_.begin; row < rows_.end; row += kRowsAtOnce) {
      const Index pairs = ceil_div(rows_.block(row, kRowsAtOnce).size(), 2);
      for (Index v = 0; v < vectors_; ++v) {
        Vec<T> values[kRowsAtOnce];
        load_rows(row, v, values);
        T* const lines = first_line(to, v) + (1 + (row - rows_.begin) / 2) * kLine<T>;
        RNNKIT_UNROLL
        for (Index i = 0; i < kRowsAtOnce / 2; ++i) {
          if (i < pairs)
            store_pairs(lines + i * kLine<T>, values[2 * i] * inverses[v],
                        values[2 * i + 1] * inverses[v]);
        }
      }
    }
  }

 private:
  static constexpr Index kMaxVectors = kMaxColumns / kLanes<T>;
  /// Few enough rows for the hardware to prefetch each, and enough to write a run of each panel.
  static constexpr Index kRowsAtOnce = 8;

  static RNNKIT_INLINE T* first_line(Matrix<T> to, Index v) {
    return to.row(v / kLineVectors<T>) + v % kLineVectors<T> * kLanes<T>;
  }

  /// One register of a row, or zero outside the block.
  RNNKIT_INLINE Vec<T> at(Index row, Index v) const {
    const Index column = v * kLanes<T>;
    if (row >= rows_.end || column >= columns_ || zero_rows_.contains(row)) return splat(T{0});
    return scaled(load_up_to(values_.row(row) + column, columns_ - column), row);
  }
  RNNKIT_INLINE Vec<T> scaled(Vec<T> value, Index row) const {
    return factors_ ? value * splat(factors_[row]) : value;
  }

  RNNKIT_INLINE void load_rows(Index row, Index v, Vec<T> (&values)[kRowsAtOnce]) const {
    if (row + kRowsAtOnce <= rows_.end && (v + 1) * kLanes<T> <= columns_ && zero_rows_.empty()) {
      RNNKIT_UNROLL
      for (Index i = 0; i < kRowsAtOnce; ++i)
        values[i] = scaled(load(values_.row(row + i) + v * kLanes<T>), row + i);
    } else {
      RNNKIT_UNROLL
      for (Index i = 0; i < kRowsAtOnce; ++i) values[i] = at(row + i, v);
    }
  }

  RNNKIT_INLINE Vec<T> scale_of_columns(const Size<T>& size, Index v) const {
    const Vec<T> rescaling = size.rescaling();
    if (max_of_lanes(abs(rescaling - splat(T{1}))) == 0)
      return normal_scale<T>(size.scale(kInt16Max));
    Size<T> rescaled = {};
    for (Index row = rows_.begin; row < rows_.end; ++row) rescaled.add(at(row, v) * rescaling);
    return normal_scale<T>(rescaled.scale(kInt16Max) / rescaling);
  }

  Matrix<const T> values_;
  const T* factors_;
  Range rows_;
  Range zero_rows_;
  Index columns_;
  Index vectors_;
};

template <class T>
void quantise_rhs(const Unpacked<T>& from, Matrix<T> to) {
  constexpr Index kRows = kInt16Packing.block_values();
  constexpr Index kColumns = ColumnRounder<T>::kMaxColumns;
  const Range rows = {0, from.extent.rows};
  const Range columns = {0, from.extent.columns};
  for (Index row = 0; row < rows.end; row += kRows) {
    for (Index column = 0; column < columns.end; column += kColumns) {
      ColumnRounder<T>(from, rows.block(row, kRows), columns.block(column, kColumns))
          .round(to.from(column / kLine<T>, row / kRows * kInt16Packing.rhs_block()));
    }
  }
}

template <class T, unsigned Features, bool Backward = false>
inline constexpr Gemm<T> kInt16Gemm = {kInt16Packing, multiply<Int16Arithmetic<T, Features != 0>>,
                                       quantise_rhs_transposed<RoundToInt16<T>, T>,
                                       quantise_lhs<RoundToInt16<T>, T>, balance_features<T>};
template <class T, unsigned Features>
inline constexpr Gemm<T> kInt16Gemm<T, Features, true> = kInt16Gemm<T, Features>.with(
    {multiply_any_width<Int16Arithmetic<T, Features != 0>>, quantise_rhs<T>, balance_rows<T>});
