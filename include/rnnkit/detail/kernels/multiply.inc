// A product of any size, as tiles that are ordered for the caches.

/// This much of a panel, 16 KiB, stays in L1 while the rows pass. Changing it changes the bits.
inline constexpr Index kDepthBlock = 256;

/// This many rows of that depth stay in L2 while the panels pass.
inline constexpr Index kRowBlock = 132;

/// A tile whose one panel sticks out of the result goes through a buffer.
template <class T>
void multiply_edge(Tile<T> tile, Extent extent) {
  T buffer[kMaxTileRows<T> * kPanelWidth<T>];
  const Matrix<T> result = tile.result;
  tile.result = {buffer, kPanelWidth<T>};
  if (tile.addend.data) {
    pack<T>(tile.addend, {buffer, 0}, extent);
    tile.addend = tile.result;
  }
  Tiles<T>::of(extent.rows, 1)(tile);
  copy<T>(tile.result, result, extent);
}

/// Cuts the rows into tiles of near-equal height, since a low tile cannot keep the FMA units busy.
/// All of them take each group of panels in turn, and between them they prefetch the next.
template <class T>
RNNKIT_INLINE void multiply_block(const Tile<T>& block, Extent extent) {
  const Index tiles = ceil_div(extent.rows, kMaxTileRows<T>);
  const Index tallest = tiles == 1 ? extent.rows : ceil_div(extent.rows, tiles);
  const Index tall_rows = (extent.rows - tiles * (tallest - 1)) * tallest;
  const Index whole = extent.columns / kPanelWidth<T>;

  Tile<T> tile = block;
  tile.prefetch_step = tiles == 1 ? kLineBytes : ceil_div(kLineBytes, tiles);
  for (Index panel = 0; panel * kPanelWidth<T> < extent.columns;) {
    const Index column = panel * kPanelWidth<T>;
    const Index panels = std::clamp<Index>(whole - panel, 1, Tiles<T>::widest(tallest));
    tile.panels.data = block.panels.row(panel);
    tile.prefetch = reinterpret_cast<const char*>(block.panels.row(panel + panels));
    for (Index row = 0; row < extent.rows;) {
      const Index rows = row < tall_rows ? tallest : tallest - 1;
      tile.left.data = block.left.row(row);
      tile.addend = block.addend.from(row, column);
      tile.result.data = block.result.row(row) + column;
      if (panel < whole) {
        Tiles<T>::of(rows, panels)(tile);
      } else {
        multiply_edge(tile, {rows, extent.columns - column});
      }
      tile.prefetch += tile.prefetch_step * tile.depth;
      row += rows;
    }
    panel += panels;
  }
}

template <class T>
void multiply(const Product<T>& product) {
  for (Index row = 0; row < product.extent.rows;) {
    const Index rows_left = product.extent.rows - row;
    const Index rows =
        rows_left <= kRowBlock ? rows_left : ceil_div(rows_left, ceil_div(rows_left, kRowBlock));
    Tile<T> block = {};
    block.addend = product.addend.from(row);
    block.result = product.result.from(row);
    Index k = 0;
    do {  // Once even at depth 0, when the result is the addend.
      block.depth = std::min(product.depth - k, kDepthBlock);
      block.left = product.left.from(row, k);
      block.panels = {product.panels + k * kPanelWidth<T>, product.depth * kPanelWidth<T>};
      multiply_block(block, {rows, product.extent.columns});
      block.addend = block.result;
      k += block.depth;
    } while (k < product.depth);
    row += rows;
  }
}
