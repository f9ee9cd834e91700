// A product of any size, as strips of tiles that are ordered for the caches.

/// Sums are taken over at most this much depth at a time. Changing it changes the bits.
inline constexpr Index kMaxDepth = 1024;

/// This much of the left operand stays in L2 while the panels pass.
inline constexpr Index kLeftBytes = 192 << 10;

/// Shallow panels are taken together up to this many lines, which stay in L1 while the rows pass.
inline constexpr Index kBlockLines = 256;

/// A tile this wide has enough independent sums to hide the latency of an FMA, even with one row,
/// and divides the panels of an LSTM. Wider ones only take in what would be left over.
inline constexpr Index kUsualTilePanels = 4;

/// A tile that has its panels to itself streams them, far enough ahead to cover L3's latency.
template <class Weights>
inline constexpr Lookahead kLoneLookahead = {16 * kLineBytes, Weights::kTermBytes};

/// A tile whose one panel sticks out of the result goes through a buffer.
template <class Weights, class T = typename Weights::Scalar>
RNNKIT_NOINLINE void multiply_edge(const Product<T>& product, Range rows) {
  const Index panel = product.extent.columns / kPanelWidth<T>;
  const Index column = panel * kPanelWidth<T>;
  const Extent extent = {rows.size(), product.extent.columns - column};
  T values[kMaxTileRows<Weights> * kPanelWidth<T>];
  const Matrix<T> buffer = {values, kPanelWidth<T>};
  if (product.addend.data)
    copy_to_panels<T>(product.addend.from(rows.begin, column), buffer, extent);
  const Product<T> tile = {extent,
                           product.depth,
                           product.left.from(rows.begin),
                           product.panels.from(panel),
                           product.addend.data ? buffer : Matrix<T>{},
                           buffer};
  Strips<Weights>::of(extent.rows, 1)(tile, 0, 0, 1, {});
  copy<T>(buffer, product.result.from(rows.begin, column), extent);
}

/// Some whole panels, for no more rows than a tile has.
template <class Weights, class T = typename Weights::Scalar>
RNNKIT_INLINE void multiply_rows(const Product<T>& product, Range rows, Range panels,
                                 Lookahead lookahead) {
  const Index widest = Strips<Weights>::widest(rows.size());
  if (panels.size() > widest) {
    const Index width = std::min(widest, kUsualTilePanels);
    Index tiles = panels.size() / width;
    const Index rest = panels.size() % width;
    if (rest > 0 && width + rest <= widest) --tiles;
    Strips<Weights>::of(rows.size(), width)(product, rows.begin, panels.begin, tiles, lookahead);
    panels.begin += tiles * width;
  }
  if (panels.empty()) return;
  Strips<Weights>::of(rows.size(), panels.size())(product, rows.begin, panels.begin, 1, lookahead);
}

/// Cuts the rows into tiles of near-equal height, since a low tile cannot keep the FMA units busy.
/// All of them take each block of panels in turn, and between them they prefetch the next.
template <class Weights, class T = typename Weights::Scalar>
RNNKIT_INLINE void multiply_block(const Product<T>& product, Range rows) {
  const Index tiles = ceil_div(rows.size(), kMaxTileRows<Weights>);
  const Index tallest = ceil_div(rows.size(), tiles);
  const Index tall_tiles = rows.size() - tiles * (tallest - 1);  // The rest are one row lower.
  const Index tall_end = rows.begin + tall_tiles * tallest;

  const Index width = std::min(Strips<Weights>::widest(tallest), kUsualTilePanels);
  const Index block =
      std::max<Index>(kBlockLines / (width * std::max<Index>(product.depth, 1)), 1) * width;
  const Range whole = {0, product.extent.columns / kPanelWidth<T>};
  for (Index panel = 0; panel < whole.end; panel += block) {
    Lookahead lookahead = {block * product.panels.stride * Index{sizeof(T)},
                           ceil_div(Weights::kTermBytes, tiles)};
    if (tiles == 1) lookahead = kLoneLookahead<Weights>;
    for (Index row = rows.begin, end = 0; row < rows.end; row = end) {
      end = row + tallest - (row >= tall_end);
      multiply_rows<Weights>(product, {row, end}, whole.piece(panel, block), lookahead);
      lookahead.offset += lookahead.step * product.depth;
    }
  }
  // Only a weight gradient has a part of a panel, and that is never narrow.
  if constexpr (std::is_same_v<Weights, Floating<T>>) {
    if (whole.end * kPanelWidth<T> == product.extent.columns) return;
    for (Index row = rows.begin; row < rows.end; row += tallest)
      multiply_edge<Weights>(product, rows.piece(row, tallest));
  }
}

/// Near-equal pieces of at most `most`, each but the last a multiple of `granule`.
inline Index even_piece(Index total, Index most, Index granule) {
  return total <= most ? total
                       : ceil_div(ceil_div(total, ceil_div(total, most)), granule) * granule;
}

/// Cuts the rows and the depth into blocks whose part of the left operand stays in L2.
template <class Weights, class T = typename Weights::Scalar>
RNNKIT_NOINLINE void multiply_in_blocks(const Product<T>& product) {
  const Range all_rows = {0, product.extent.rows};
  const Index depth = even_piece(product.depth, kMaxDepth, 1);
  const Index most_rows = kLeftBytes / (std::max<Index>(depth, 1) * Index{sizeof(T)});
  const Index rows = even_piece(all_rows.end, most_rows, kMaxTileRows<Weights>);
  Product<T> block = product;
  for (Index row = 0; row < all_rows.end; row += rows) {
    Index k = 0;
    do {  // Once even at depth 0, when the result is the addend.
      block.depth = std::min(product.depth - k, depth);
      block.left = product.left.from(0, k);
      block.panels = product.panels.from(0, k * Weights::kTermBytes / Index{sizeof(T)});
      block.addend = k == 0 ? product.addend : product.result;
      multiply_block<Weights>(block, all_rows.piece(row, rows));
      k += depth;
    } while (k < product.depth);
  }
}

template <class Weights, class T = typename Weights::Scalar>
void multiply(const Product<T>& product) {
  const auto [rows, columns] = product.extent;
  // A step of a small model is over in less time than it takes to cut a product into blocks.
  const bool is_one_strip = 0 < rows && rows <= kMaxTileRows<Weights> &&
                            product.depth <= kMaxDepth && columns % kPanelWidth<T> == 0;
  if (!is_one_strip) return multiply_in_blocks<Weights>(product);
  multiply_rows<Weights>(product, {0, rows}, {0, columns / kPanelWidth<T>},
                         kLoneLookahead<Weights>);
}
