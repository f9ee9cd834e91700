// The product with int8 panels: Weights for the tile, and a loop that feeds it rounded rows.

/// Its k counts quads, and its left rows are as quantise() writes them.
template <class T>
struct Quantised {
  using Scalar = T;
  using Sum = Wholes;
  /// Its terms take more registers than an FMA, and have less latency to hide.
  static constexpr int kSums = kAccumulators * 2 / 3;
  static constexpr Index kTermBytes = kLineBytes;

  static RNNKIT_INLINE Sum add_term(Sum sum, const T* left, const T* panel, Index k, int vector) {
    return add_quads(sum, panel + k * kPanelWidth<T> + vector * kLanes<T>,
                     reinterpret_cast<const LeftQuad*>(left) + k);
  }

  static RNNKIT_INLINE Vec<T> value(Sum sum, const Product<T>& product, Index row, Index column) {
    const auto scale = read<RowScale>(product.left.row(row) + quads_room(product.depth));
    // An fma, so that no compiler fuses the addend with it.
    return fma(to_floats(sum - splat_whole(scale.excess)),
               splat(scale.unit) * load(product.scales + column), splat(T{0}));
  }
};

/// Quantises a few rows at a time, on the stack. Each block of the depth has its own unit.
template <class T>
void quantise_and_multiply(const Product<T>& product) {
  // A tile of this many rows does enough with each weight to read it from L3. There is room for
  // one at full depth, and for two at half.
  constexpr Index kRows = 4;
  constexpr Index kRoom = 2 * kRows * rounded_row_room(kMaxDepth / 2);
  T room[kRoom];
  // A pair's terms are within 2^15, and its multiplier is at most 16.
  static_assert(kMaxDepth / 2 * (Index{1} << 15) * 16 < INT32_MAX, "the sums would overflow");
  const Index depth = even_piece(product.depth, kMaxDepth, kQuad);
  const Matrix<T> left = {room, rounded_row_room(depth)};
  const Index most_rows = kRoom / left.stride / kRows * kRows;

  for (Index first = 0; first < product.extent.rows; first += most_rows) {
    Product<T> block = product;
    block.extent.rows = std::min(product.extent.rows - first, most_rows);
    block.left = left;
    block.addend = product.addend.from(first);
    block.result = product.result.from(first);
    for (Index k = 0; k < product.depth; k += depth) {
      const Index count = std::min(product.depth - k, depth);
      for (Index row = 0; row < block.extent.rows; ++row) {
        quantise(product.left.row(first + row) + k, count, left.row(row));
      }
      block.depth = ceil_div(count, kQuad);
      block.panels = product.panels.from(0, k / kQuad * kPanelWidth<T>);
      multiply<Quantised<T>>(block);
      block.addend = block.result;
    }
  }
}
