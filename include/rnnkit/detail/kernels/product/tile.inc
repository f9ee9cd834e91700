// The register tile: the one loop in which nearly all the time is spent.
//
// For each of its rows r and columns c, a tile computes
//
//   sum = 0;  for k in [0, depth): sum = fma(left(r, k), panels(k, c), sum)
//   result(r, c) = sum + addend(r, c)
//
// in just that order, whatever its shape. It reads and writes whole panels. Weights says how the
// panels hold them, and so what one term of the sum is.

template <class T>
inline constexpr int kPanelVectors = int{kPanelWidth<T>} / kLanes<T>;

/// Weights that are T, or that widen to it exactly.
template <class T, class Weight = T>
struct Floating {
  using Scalar = T;
  using Sum = Vec<T>;
  static constexpr int kSums = kAccumulators;  ///< The most that a tile may hold.
  /// From one k to the next in a panel.
  static constexpr Index kTermBytes = kPanelWidth<T> * Index{sizeof(Weight)};

  /// Adds term k to one register of a panel's columns.
  static RNNKIT_INLINE Sum add_term(Sum sum, const T* left, const T* panel, Index k, int vector) {
    const Weight* const weights = reinterpret_cast<const Weight*>(panel) + k * kPanelWidth<T>;
    if constexpr (std::is_same_v<Weight, T>) {
      return fma(splat(left[k]), load(weights + vector * kLanes<T>), sum);
    } else {
      return fma(splat(left[k]), widen(weights, vector), sum);
    }
  }

  /// What a finished sum is worth, at some row and column of the product.
  static RNNKIT_INLINE Vec<T> value(Sum sum, const Product<T>& /*product*/, Index /*row*/,
                                    Index /*column*/) {
    return sum;
  }
};

/// Six rows are as many as there are address registers for, and so are six panels.
inline constexpr int kMaxTileSide = 6;

/// The lines of sums that a tile can hold: its rows times its panels.
template <class Weights>
inline constexpr int kTileLines = Weights::kSums / kPanelVectors<typename Weights::Scalar>;

template <class Weights>
inline constexpr int kMaxTileRows = std::clamp(kTileLines<Weights>, 1, kMaxTileSide);

/// Weights that a later tile will want. A tile prefetches from `offset` bytes past its own, and
/// moves on `step` bytes for each k.
struct Lookahead {
  Index offset;
  Index step;
};

/// result = sums + addend, from the given row and column of the product.
template <class Weights, class T, int Rows, int Vectors>
RNNKIT_INLINE void finish_tile(const typename Weights::Sum (&sums)[Rows][Vectors],
                               const Product<T>& product, Index row, Index column) {
  Vec<T> values[Rows][Vectors];
  RNNKIT_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) {
    const int r = i / Vectors;
    const int v = i % Vectors;
    values[r][v] = Weights::value(sums[r][v], product, row + r, column + v * kLanes<T>);
  }
  if (product.addend.data) {
    const T* addend = product.addend.row(row) + column;
    RNNKIT_UNROLL
    for (int r = 0; r < Rows; ++r, addend += product.addend.stride) {
      RNNKIT_UNROLL
      for (int v = 0; v < Vectors; ++v) values[r][v] = values[r][v] + load(addend + v * kLanes<T>);
    }
  }
  T* result = product.result.row(row) + column;
  RNNKIT_UNROLL
  for (int r = 0; r < Rows; ++r, result += product.result.stride) {
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) store(result + v * kLanes<T>, values[r][v]);
  }
}

/// A strip: `tiles` tiles side by side, from the given row and panel of the product.
template <class Weights, int Rows, int Panels, class T = typename Weights::Scalar>
void multiply_strip(const Product<T>& product, Index row, Index panel, Index tiles,
                    Lookahead lookahead) {
  constexpr int kVectors = Panels * kPanelVectors<T>;
  // Whichever operand has fewer registers is held while the other streams past.
  constexpr bool kHoldLeft = Rows < kVectors;
  const Matrix<const T> left = {product.left.row(row), product.left.stride};

  for (; tiles > 0; --tiles, panel += Panels) {
    const Matrix<const T> panels = {product.panels.row(panel), product.panels.stride};

    // One row cannot spare the time to prefetch: it is bound by its loads.
    if constexpr (Rows > 1) {
      // A result may be as far away as main memory. If its rows straddle lines, the tile before
      // has fetched the first of each.
      const Matrix<T> result = {product.result.row(row) + panel * kPanelWidth<T>,
                                product.result.stride};
      RNNKIT_UNROLL
      for (int i = 0; i < Rows * Panels; ++i)
        prefetch(result.row(i / Panels), (i % Panels + 1) * kLineBytes - 1);
    }

    typename Weights::Sum sums[Rows][kVectors];
    RNNKIT_UNROLL
    for (int i = 0; i < Rows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = typename Weights::Sum{};

    RNNKIT_UNROLL_TWICE
    for (Index k = 0; k < product.depth; ++k) {
      if constexpr (Rows > 1) {
        RNNKIT_UNROLL
        for (int p = 0; p < Panels; ++p)
          prefetch(panels.row(p), lookahead.offset + k * lookahead.step);
      }
      RNNKIT_UNROLL
      for (int i = 0; i < Rows * kVectors; ++i) {
        const int r = kHoldLeft ? i % Rows : i / kVectors;
        const int v = kHoldLeft ? i / Rows : i % kVectors;
        sums[r][v] = Weights::add_term(sums[r][v], left.row(r), panels.row(v / kPanelVectors<T>), k,
                                       v % kPanelVectors<T>);
      }
    }

    finish_tile<Weights>(sums, product, row, panel * kPanelWidth<T>);
  }
}

/// A strip for every shape of tile that fits the registers.
template <class Weights,
          class = std::make_integer_sequence<int, kMaxTileRows<Weights> * kMaxTileSide>>
struct Strips;

template <class Weights, int... Shapes>
struct Strips<Weights, std::integer_sequence<int, Shapes...>> {
  static constexpr int rows(int shape) { return shape / kMaxTileSide + 1; }
  static constexpr int panels(int shape) {
    return std::clamp(kTileLines<Weights> / rows(shape), 1, shape % kMaxTileSide + 1);
  }

  using Function = decltype(&multiply_strip<Weights, 1, 1>);
  static constexpr Function kAll[] = {multiply_strip<Weights, rows(Shapes), panels(Shapes)>...};
  static constexpr int kPanels[] = {panels(Shapes)...};

  static Function of(Index height, Index width) {
    return kAll[(height - 1) * kMaxTileSide + width - 1];
  }

  /// The most panels that a tile of this height can take.
  static Index widest(Index height) { return kPanels[height * kMaxTileSide - 1]; }
};
