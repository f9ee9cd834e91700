// The matrix state, forward. Lanes are columns. A panel of them stays in L1 through all of a
// block's steps, and each step passes over it once: it updates the panel, reads y, and reads the
// next step's b'S.

using MatrixLayer = ScanLayer<MatrixState>;

/// With so many registers, a panel of 128 rows takes at most half of a 32 KiB L1.
inline constexpr int kPanelVectors = 2;
/// A single step reuses nothing in L1, and wider panels come faster from memory.
inline constexpr int kOneStepVectors = kAccumulators >= 24 ? 8 : 4;

/// A vector along the state's rows, and one along a panel's columns.
template <class T, int Vectors>
struct Pair {
  const T* rows;
  Vec<T> columns[Vectors];

  RNNKIT_INLINE void load_columns(const T* from) {
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) columns[v] = load(from + v * kLanes<T>);
  }
  RNNKIT_INLINE void store_columns(T* to) const {
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) store(to + v * kLanes<T>, columns[v]);
  }
  RNNKIT_INLINE void scale_columns(T factor) {
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) columns[v] = columns[v] * splat(factor);
  }
};

/// One pass over a panel:
///
///   to = Diag(decay) from + the sum over `writes` of rows columns'
///   for each of `reads`: columns = to' rows
///
/// Even and odd rows have their own sums, which hides the latency of a multiply-add.
template <class T, int Vectors, Decay Kind, int Writes, int Reads>
struct Sweep {
  static RNNKIT_INLINE void run(Matrix<const T> from, Matrix<T> to, Index rows, const T* decay,
                                const Pair<T, Vectors>* writes, Pair<T, Vectors>* reads) {
    Vec<T> even[2 * Vectors], odd[2 * Vectors];
    RNNKIT_UNROLL
    for (int i = 0; i < 2 * Vectors; ++i) even[i] = odd[i] = splat(T{0});
    const Vec<T> same_decay = splat(Kind == Decay::kPerHead ? *decay : T{1});
    Index r = 0;
    for (; r + 1 < rows; r += 2) {
      row(from, to, r, decay, same_decay, writes, reads, even);
      row(from, to, r + 1, decay, same_decay, writes, reads, odd);
    }
    if (r < rows) row(from, to, r, decay, same_decay, writes, reads, even);
    RNNKIT_UNROLL
    for (int i = 0; i < Reads; ++i) {
      RNNKIT_UNROLL
      for (int v = 0; v < Vectors; ++v)
        reads[i].columns[v] = even[i * Vectors + v] + odd[i * Vectors + v];
    }
  }

  static RNNKIT_INLINE void row(Matrix<const T> from, Matrix<T> to, Index r, const T* decay,
                                Vec<T> same_decay, const Pair<T, Vectors>* writes,
                                Pair<T, Vectors>* reads, Vec<T>* sums) {
    Vec<T> s[Vectors];
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      s[v] = load(from.row(r) + v * kLanes<T>);
      if (Kind != Decay::kNone)
        s[v] = s[v] * (Kind == Decay::kPerKey ? splat(decay[r]) : same_decay);
      RNNKIT_UNROLL
      for (int i = 0; i < Writes; ++i)
        s[v] = fma(splat(writes[i].rows[r]), writes[i].columns[v], s[v]);
      RNNKIT_UNROLL
      for (int i = 0; i < Reads; ++i)
        sums[i * Vectors + v] = fma(splat(reads[i].rows[r]), s[v], sums[i * Vectors + v]);
    }
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (Kind != Decay::kNone || Writes > 0) store(to.row(r) + v * kLanes<T>, s[v]);
    }
  }
};

/// Brings each row to unit norm, and keeps the factors.
template <class T>
Matrix<T> normalise(Matrix<const T> from, Matrix<T> to, Extent extent, T eps, T* factors) {
  for (Index t = 0; t < extent.rows; ++t)
    factors[t] = dot(from.row(t), from.row(t), extent.columns) + eps;
  for (Index t = 0; t < extent.rows; t += kLanes<T>)
    store(factors + t, splat(T{1}) / sqrt(load<T>(factors + t)));
  for (Index t = 0; t < extent.rows; ++t) {
    const Vec<T> factor = splat(factors[t]);
    for (Index r = 0; r < extent.columns; r += kLanes<T>)
      store(to.row(t) + r, load(from.row(t) + r) * factor);
  }
  return to;
}

/// A register of one step's decays, from row r on.
template <class T>
RNNKIT_INLINE Vec<T> decays_at(bool is_per_key, const T* step, Index r) {
  return is_per_key ? load(step + r) : splat(*step);
}

/// Turns the inputs into those of the recurrence: q and k of unit norm, decays in place of their
/// logarithms, and the delta rule's b.
template <class T>
void prepare(const ScanSpec& spec, ScanBlock<T>& block, const MatrixLayer::Scratch<T>& scratch) {
  Matrix<const T>&q = block.inputs[MatrixLayer::kQ], &k = block.inputs[MatrixLayer::kK];
  const Extent keys = {block.steps, whole_lines<T>(block.rows)};
  if (const auto eps = static_cast<T>(spec.eps); eps > 0) {
    q = normalise(q, block.copies[MatrixLayer::kQ], keys, eps, scratch.q_factors.data);
    k = normalise(k, block.copies[MatrixLayer::kK], keys, eps, scratch.k_factors.data);
  }

  const bool is_per_key = spec.decay == Decay::kPerKey;
  const Extent decays = is_per_key ? keys : Extent{1, block.steps};
  const Matrix<T> decay = block.copies[MatrixLayer::kLogDecay];
  for (Index row = 0; row < decays.rows; ++row) {
    const T* const logs = block.inputs[MatrixLayer::kLogDecay].row(row);
    for (Index at = 0; at < decays.columns; at += kLanes<T>)
      store(decay.row(row) + at, two_to_the<T>(load(logs + at) * splat(static_cast<T>(1 / kLn2))));
  }
  block.inputs[MatrixLayer::kLogDecay] = decay;

  if (spec.correction != Correction::kDelta) return;
  for (Index t = 0; t < keys.rows; ++t) {
    for (Index r = 0; r < keys.columns; r += kLanes<T>)
      store(scratch.b.row(t) + r, decays_at<T>(is_per_key, decay.row(t), r) * load(k.row(t) + r));
  }
  block.inputs[MatrixLayer::kB] = scratch.b;
}

template <class T, int Vectors, Decay Kind, Correction With>
struct ForwardPanel {
  static void run(const ScanSpec& spec, const ScanBlock<T>& block,
                  const MatrixLayer::Scratch<T>& /*scratch*/, Index first) {
    constexpr bool kCorrects = With != Correction::kNone;
    constexpr int kWrites = With == Correction::kRankOne ? 2 : 1;
    const Matrix<T> state = block.state.from(0, first);
    Matrix<const T> old = block.old_state.from(0, first);
    Pair<T, Vectors> writes[2] = {}, reads[2] = {};
    auto& [written, correction] = writes;
    auto& [y, retrieved] = reads;  // S'q, and b'S.
    if constexpr (kCorrects) {
      retrieved.rows = block.inputs[MatrixLayer::kB].data;
      Sweep<T, Vectors, Decay::kNone, 0, 1>::run(old, state, block.rows, nullptr, writes,
                                                 &retrieved);
    }
    for (Index t = 0; t < block.steps; ++t, old = state) {
      block.prefetcher->next();
      if (kCorrects && block.saved.data) retrieved.store_columns(block.saved.row(t) + first);
      written.rows = block.inputs[MatrixLayer::kK].row(t);
      written.load_columns(block.inputs[MatrixLayer::kV].row(t) + first);
      RNNKIT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        if (With == Correction::kDelta)
          written.columns[v] = written.columns[v] - retrieved.columns[v];
        correction.columns[v] = retrieved.columns[v];
      }
      written.scale_columns(*block.inputs[MatrixLayer::kBeta].row(t));
      correction.rows = block.inputs[MatrixLayer::kA].row(t);
      y.rows = block.inputs[MatrixLayer::kQ].row(t);
      const T* const decay = block.inputs[MatrixLayer::kLogDecay].row(t);
      if (kCorrects && Vectors <= kPanelVectors && t + 1 < block.steps) {
        retrieved.rows = block.inputs[MatrixLayer::kB].row(t + 1);
        Sweep<T, Vectors, Kind, kWrites, 2>::run(old, state, block.rows, decay, writes, reads);
      } else {
        Sweep<T, Vectors, Kind, kWrites, 1>::run(old, state, block.rows, decay, writes, reads);
      }
      y.scale_columns(static_cast<T>(spec.scale));
      y.store_columns(block.y.row(t) + first);
    }
  }
};

/// Runs a kernel on each panel from column `first` on: as many of this width as fit, and then
/// narrower ones. Only a single step takes more than kPanelVectors.
template <template <class, int, Decay, Correction> class Panel, int Vectors, Decay Kind,
          Correction With, class T>
void run_panels(const ScanSpec& spec, const ScanBlock<T>& block,
                const MatrixLayer::Scratch<T>& scratch, Index first) {
  constexpr Index kWidth = Index{Vectors} * kLanes<T>;
  for (; first + kWidth <= block.columns && (Vectors <= kPanelVectors || block.steps == 1);
       first += kWidth)
    Panel<T, Vectors, Kind, With>::run(spec, block, scratch, first);
  if constexpr (Vectors > kPanelVectors || kWidth > kLine<T>)
    run_panels<Panel, Vectors / 2, Kind, With>(spec, block, scratch, first);
}

/// Chooses the kernel for the layer's options. No decay is a decay of 1 for each head.
template <template <class, int, Decay, Correction> class Panel, int Widest, class T>
void for_each_panel(const ScanSpec& spec, const ScanBlock<T>& block,
                    const MatrixLayer::Scratch<T>& scratch) {
  using Run = void (*)(const ScanSpec&, const ScanBlock<T>&, const MatrixLayer::Scratch<T>&, Index);
  static constexpr Run kRuns[] = {run_panels<Panel, Widest, Decay::kPerHead, Correction::kNone>,
                                  run_panels<Panel, Widest, Decay::kPerHead, Correction::kDelta>,
                                  run_panels<Panel, Widest, Decay::kPerHead, Correction::kRankOne>,
                                  run_panels<Panel, Widest, Decay::kPerKey, Correction::kNone>,
                                  run_panels<Panel, Widest, Decay::kPerKey, Correction::kDelta>,
                                  run_panels<Panel, Widest, Decay::kPerKey, Correction::kRankOne>};
  block.prefetcher->spread_over(block.steps * ceil_div(block.columns, kPanelVectors * kLanes<T>));
  kRuns[(spec.decay == Decay::kPerKey ? 3 : 0) + static_cast<int>(spec.correction)](spec, block,
                                                                                    scratch, 0);
}

template <class T>
void forward(const ScanSpec& spec, ScanBlock<T>& block, const MatrixLayer::Scratch<T>& scratch) {
  prepare(spec, block, scratch);
  for_each_panel<ForwardPanel, kOneStepVectors>(spec, block, scratch);
}
