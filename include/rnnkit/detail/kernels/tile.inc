// The register tile: the one loop in which nearly all the time is spent.

/// For each of its rows r and columns c, a tile computes
///
///   sum = 0;  for k in [0, depth): sum = fma(left(r, k), panels(k, c), sum)
///   result(r, c) = sum + addend(r, c)
///
/// in just that order, whatever its shape. It reads and writes whole panels.
template <class T>
struct Tile {
  Index depth;
  Matrix<const T> left;
  Matrix<const T> panels;  ///< Row p is the start of panel p.
  Matrix<const T> addend;
  Matrix<T> result;
  const char* prefetch;  ///< Weights that a later tile will want.
  Index prefetch_step;   ///< In bytes, for each k.
};

template <class T>
inline constexpr int kPanelVectors = int{kPanelWidth<T>} / kLanes<T>;

/// Six rows are as many as there are address registers for.
template <class T>
inline constexpr int kMaxTileRows = std::clamp(kAccumulators / kPanelVectors<T>, 1, 6);

/// Four panels give even one row enough independent sums to hide the latency of an FMA.
inline constexpr int kMaxTilePanels = 4;

template <class T>
constexpr int tile_panels(int rows) {
  return std::clamp(kAccumulators / (rows * kPanelVectors<T>), 1, kMaxTilePanels);
}

template <class T, int Rows, int Panels>
void multiply_tile(const Tile<T>& tile) {
  constexpr int kVectors = Panels * kPanelVectors<T>;
  // Whichever operand has fewer registers is held while the other streams past.
  constexpr bool kHoldLeft = Rows < kVectors;
  const Matrix<const T> left = tile.left;
  const Matrix<const T> panels = tile.panels;
  const char* prefetch = tile.prefetch;

  Vec<T> sums[Rows][kVectors];
  RNNKIT_UNROLL
  for (int i = 0; i < Rows * kVectors; ++i) sums[i / kVectors][i % kVectors] = splat(T{0});

  for (Index k = 0; k < tile.depth; ++k) {
    RNNKIT_PREFETCH(prefetch);
    prefetch += tile.prefetch_step;
    RNNKIT_UNROLL
    for (int i = 0; i < Rows * kVectors; ++i) {
      const int r = kHoldLeft ? i % Rows : i / kVectors;
      const int v = kHoldLeft ? i / Rows : i % kVectors;
      const T* const line = panels.row(v / kPanelVectors<T>) + k * kPanelWidth<T>;
      const Vec<T> weights = load(line + v % kPanelVectors<T> * kLanes<T>);
      sums[r][v] = fma(splat(left.row(r)[k]), weights, sums[r][v]);
    }
  }

  const Matrix<const T> addend = tile.addend;
  const Matrix<T> result = tile.result;
  RNNKIT_UNROLL
  for (int i = 0; i < Rows * kVectors; ++i) {
    const int r = i / kVectors;
    const int column = i % kVectors * kLanes<T>;
    Vec<T> sum = sums[r][i % kVectors];
    if (addend.data) sum = sum + load(addend.row(r) + column);
    store(result.row(r) + column, sum);
  }
}

template <class T>
using TileFunction = void (*)(const Tile<T>&);

/// Every shape of tile that fits the registers.
template <class T, class = std::make_integer_sequence<int, kMaxTileRows<T> * kMaxTilePanels>>
struct Tiles;

template <class T, int... Shapes>
struct Tiles<T, std::integer_sequence<int, Shapes...>> {
  static constexpr int rows(int shape) { return shape / kMaxTilePanels + 1; }
  static constexpr int panels(int shape) {
    return std::min(shape % kMaxTilePanels + 1, tile_panels<T>(rows(shape)));
  }

  static constexpr TileFunction<T> kAll[] = {multiply_tile<T, rows(Shapes), panels(Shapes)>...};
  static constexpr int kPanels[] = {panels(Shapes)...};

  static TileFunction<T> of(Index height, Index width) {
    return kAll[(height - 1) * kMaxTilePanels + width - 1];
  }

  /// The most panels that a tile of this height can take.
  static Index widest(Index height) { return kPanels[height * kMaxTilePanels - 1]; }
};
