// The matrix state, backward. With G for the gradient of S, and r = S'b from the reserve, a step is
//
//   G += q dy'
//   dwritten = G'k,  dr = G'a                                   sums down the state's columns
//   dq = S dy,  dk = G written,  da = G r,  db = (old S) dr     sums along its rows
//   ddecay = the sum of G times the old S, by element           likewise
//   G = Diag(decay) G + b dr'
//
// To sum across lanes is slow, so each kind of sum has its own pass. The first is forward's sweep,
// with time reversed. In the second, lanes are rows; since it knows r and dr, no element depends on
// another, and a tile of them stays in registers. It recomputes S, and so never divides by a decay.

template <class T, int Vectors, Decay Kind, Correction With>
struct BackwardPanel {
  // Without noexcept, GCC 9 deletes the loop's exit for AVX-512.
  static void run(const ScanSpec& /*spec*/, const ScanBlock<T>& block,
                  const MatrixLayer::Scratch<T>& scratch, Index first) noexcept {
    constexpr int kCorrections = With == Correction::kNone ? 0 : 1;
    constexpr int kReads = With == Correction::kRankOne ? 2 : 1;
    const Matrix<T> grad = block.state.from(0, first);
    const Matrix<const T> decay = block.inputs[MatrixLayer::kLogDecay];
    Pair<T, Vectors> writes[2] = {}, reads[2] = {};
    auto& [dr, dy] = writes;
    const auto* const first_write = With == Correction::kNone ? &dy : &dr;
    for (Index t = block.steps - 1; t >= 0; --t) {
      block.prefetcher->next();
      dy.rows = block.inputs[MatrixLayer::kQ].row(t);
      dy.load_columns(block.y.row(t) + first);
      reads[0].rows = block.inputs[MatrixLayer::kK].row(t);
      reads[1].rows = block.inputs[MatrixLayer::kA].row(t);
      // The sweep first finishes step t + 1, unless the block above has.
      if (t + 1 == block.steps) {
        Sweep<T, Vectors, Decay::kNone, 1, kReads>::run(grad, grad, block.rows, nullptr, &dy,
                                                        reads);
      } else {
        Sweep<T, Vectors, Kind, 1 + kCorrections, kReads>::run(
            grad, grad, block.rows, decay.row(t + 1), first_write, reads);
      }
      reads[0].store_columns(block.grads[MatrixLayer::kV].row(t) + first);
      if constexpr (With != Correction::kNone) {
        dr = reads[kReads - 1];
        dr.rows = block.inputs[MatrixLayer::kB].row(t);
        if (With == Correction::kDelta) dr.scale_columns(-*block.inputs[MatrixLayer::kBeta].row(t));
        dr.store_columns(scratch.dsaved.row(t) + first);
      }
    }
    Sweep<T, Vectors, Kind, kCorrections, 0>::run(grad, grad, block.rows, decay.data, writes,
                                                  reads);
  }
};

/// The second pass, over one register of the state's rows.
template <class T, Correction With>
class RowGrads {
 public:
  RowGrads(const ScanSpec& spec, const ScanBlock<T>& block, const MatrixLayer::Scratch<T>& scratch,
           Index row)
      : block_(block), scratch_(scratch), row_(row), is_per_key_(spec.decay == Decay::kPerKey) {}

  /// Keeps S at the start of each part of the steps, and takes the parts from the last.
  void run() const {
    const Index parts = ceil_div(block_.steps, MatrixLayer::kTileSteps), columns = block_.columns;
    const Matrix<T> grad = {scratch_.transposed.data, kLanes<T>}, states = grad.from(columns);
    const Extent rows = {std::min<Index>(kLanes<T>, block_.rows - row_), columns};
    if (rows.rows < kLanes<T>) copy<T>({}, grad, {2 * columns, kLanes<T>});
    const Extent transposed = {columns, rows.rows};
    move<T, false>({scratch_.dstate.row(row_), 1, scratch_.dstate.stride}, grad, transposed);
    move<T, false>({block_.old_state.row(row_), 1, block_.old_state.stride}, states, transposed);
    for (Index part = 0; part + 1 < parts; ++part) {
      for (Index c = 0; c < columns; c += kTile) {
        const T* const state = states.row(part * columns + c);
        recompute_tile<false>(Slice{part, parts}.of(block_.steps), c, state,
                              states.row((part + 1) * columns + c));
      }
    }
    for (Index part = parts - 1; part >= 0; --part) {
      const Range steps = Slice{part, parts}.of(block_.steps);
      for (Index c = 0; c < columns; c += kTile) {
        recompute_tile<true>(steps, c, states.row(part * columns + c), scratch_.history.data);
        backward_tile(steps, c, grad.row(c));
      }
    }
  }

 private:
  static constexpr int kTile = MatrixLayer::kTileColumns;
  static constexpr bool kCorrects = With != Correction::kNone;
  static constexpr bool kHasA = With == Correction::kRankOne;

  /// Takes a tile of S through some steps, and stores the result; or with `Keeps`, stores the old
  /// tile of every step and adds to dq.
  template <bool Keeps>
  RNNKIT_NOINLINE void recompute_tile(Range steps, Index c, const T* from, T* to) const {
    Vec<T> s[kTile];
    RNNKIT_UNROLL
    for (int j = 0; j < kTile; ++j) s[j] = load(from + j * kLanes<T>);
    for (Index t = steps.begin; t < steps.end; ++t) {
      const Vec<T> decay = decays_at<T>(is_per_key_, input(MatrixLayer::kLogDecay, t), row_);
      const Vec<T> k = load(input(MatrixLayer::kK, t) + row_);
      const Vec<T> a = kHasA ? load(input(MatrixLayer::kA, t) + row_) : k;
      const T *const written = scratch_.written.row(t) + c, *const dy = block_.y.row(t) + c;
      T* const dq_t = block_.grads[MatrixLayer::kQ].row(t) + row_;
      Vec<T> dq = load<T>(dq_t);
      RNNKIT_UNROLL
      for (int j = 0; j < kTile; ++j) {
        if (Keeps) store(to + j * kLanes<T>, s[j]);
        s[j] = fma(k, splat(written[j]), s[j] * decay);
        if (kHasA) s[j] = fma(a, splat(block_.saved.row(t)[c + j]), s[j]);
        dq = fma(s[j], splat(dy[j]), dq);
      }
      if (Keeps) store(dq_t, dq), to += kTile * kLanes<T>;
    }
    RNNKIT_UNROLL
    for (int j = 0; j < kTile && !Keeps; ++j) store(to + j * kLanes<T>, s[j]);
  }

  /// Takes a tile of G back through the steps in the history, and adds to the other gradients.
  RNNKIT_NOINLINE void backward_tile(Range steps, Index c, T* grad) const {
    Vec<T> g[kTile];
    RNNKIT_UNROLL
    for (int j = 0; j < kTile; ++j) g[j] = load<T>(grad + j * kLanes<T>);
    for (Index t = steps.end - 1; t >= steps.begin; --t) {
      const Vec<T> decay = decays_at<T>(is_per_key_, input(MatrixLayer::kLogDecay, t), row_);
      const Vec<T> q = load(input(MatrixLayer::kQ, t) + row_);
      const Vec<T> b = kCorrects ? load<T>(input(MatrixLayer::kB, t) + row_) : q;
      const T *const written = scratch_.written.row(t) + c, *const dy = block_.y.row(t) + c;
      const T* const history = scratch_.history.data + (t - steps.begin) * kTile * kLanes<T>;
      T* const sums[] = {block_.grads[MatrixLayer::kK].row(t) + row_, scratch_.ddecay.row(t) + row_,
                         kCorrects ? scratch_.db.row(t) + row_ : nullptr,
                         kHasA ? block_.grads[MatrixLayer::kA].row(t) + row_ : nullptr};
      Vec<T> dk = load<T>(sums[0]), ddecay = load<T>(sums[1]);
      Vec<T> db = kCorrects ? load<T>(sums[2]) : q, da = kHasA ? load<T>(sums[3]) : q;
      RNNKIT_UNROLL
      for (int j = 0; j < kTile; ++j) {
        const Vec<T> old = load(history + j * kLanes<T>);
        g[j] = fma(q, splat(dy[j]), g[j]);
        dk = fma(g[j], splat(written[j]), dk);
        ddecay = fma(g[j], old, ddecay);
        if (kHasA) da = fma(g[j], splat(block_.saved.row(t)[c + j]), da);
        g[j] = g[j] * decay;
        if (kCorrects) {
          const Vec<T> dr = splat(scratch_.dsaved.row(t)[c + j]);
          db = fma(old, dr, db);
          g[j] = fma(b, dr, g[j]);
        }
      }
      store(sums[0], dk);
      store(sums[1], ddecay);
      if (kCorrects) store(sums[2], db);
      if (kHasA) store(sums[3], da);
    }
    RNNKIT_UNROLL
    for (int j = 0; j < kTile; ++j) store(grad + j * kLanes<T>, g[j]);
  }

  RNNKIT_INLINE const T* input(int which, Index t) const { return block_.inputs[which].row(t); }

  const ScanBlock<T> block_;
  const MatrixLayer::Scratch<T> scratch_;
  const Index row_;
  const bool is_per_key_;
};

/// From the gradients of rows of unit norm to those of the rows that they were made from. Nearly
/// all of a gradient's part along its row goes. The little that stays is known exactly, and a
/// second step restores it, since with few keys the first step's rounding would swamp the result.
template <class T>
void normalise_backward(Matrix<const T> unit, Matrix<T> grad, Extent extent, T eps,
                        const T* factors) {
  for (Index t = 0; t < extent.rows; ++t) {
    const Vec<T> factor = splat(factors[t]);
    const Vec<T> along = splat(dot<T>(unit.row(t), grad.row(t), extent.columns));
    for (Index r = 0; r < extent.columns; r += kLanes<T>)
      add_product(grad.row(t) + r, -along, load(unit.row(t) + r));
    const Vec<T> left = splat(dot<T>(unit.row(t), grad.row(t), extent.columns));
    const Vec<T> error = fma(along, splat(eps) * factor * factor, -left);
    for (Index r = 0; r < extent.columns; r += kLanes<T>)
      store(grad.row(t) + r, fma(error, load(unit.row(t) + r), load<T>(grad.row(t) + r)) * factor);
  }
}

/// The backward pass of prepare().
template <class T>
void prepare_backward(const ScanSpec& spec, const ScanBlock<T>& block,
                      const MatrixLayer::Scratch<T>& scratch) {
  const Matrix<const T> q = block.inputs[MatrixLayer::kQ], k = block.inputs[MatrixLayer::kK];
  const Matrix<T> dq = block.grads[MatrixLayer::kQ], dk = block.grads[MatrixLayer::kK];
  const Extent keys = {block.steps, whole_lines<T>(block.rows)};
  const bool is_per_key = spec.decay == Decay::kPerKey;
  for (Index t = 0; t < keys.rows; ++t) {
    T* const ddecay = scratch.ddecay.row(t);
    for (Index r = 0; r < keys.columns; r += kLanes<T>) {
      const Vec<T> decay = decays_at<T>(is_per_key, block.inputs[MatrixLayer::kLogDecay].row(t), r);
      if (spec.correction == Correction::kDelta) {
        const Vec<T> db = load<T>(scratch.db.row(t) + r);
        add_product(dk.row(t) + r, db, decay);
        add_product(ddecay + r, db, load<T>(k.row(t) + r));
      }
      store(ddecay + r, load<T>(ddecay + r) * decay);
    }
  }
  for (Index t = 0; t < keys.rows && !is_per_key; ++t)
    *block.grads[MatrixLayer::kLogDecay].row(t) =
        dot<T>(scratch.ddecay.row(t), nullptr, keys.columns);
  if (const auto eps = static_cast<T>(spec.eps); eps > 0) {
    normalise_backward<T>(q, dq, keys, eps, scratch.q_factors.data);
    normalise_backward<T>(k, dk, keys, eps, scratch.k_factors.data);
  }
}

template <class T>
void backward(const ScanSpec& spec, ScanBlock<T>& block, const MatrixLayer::Scratch<T>& scratch) {
  const Matrix<T> v = block.copies[MatrixLayer::kV], dv = block.grads[MatrixLayer::kV];
  const T* const beta = block.inputs[MatrixLayer::kBeta].data;
  prepare(spec, block, scratch);
  for (Index t = 0; t < block.steps; ++t) {
    for (Index c = 0; c < block.columns; c += kLanes<T>) {
      store(block.y.row(t) + c, load<T>(block.y.row(t) + c) * splat(static_cast<T>(spec.scale)));
      if (spec.correction == Correction::kDelta)
        store(v.row(t) + c, load<T>(v.row(t) + c) - load<T>(block.saved.row(t) + c));
      store(scratch.written.row(t) + c, load<T>(v.row(t) + c) * splat(beta[t]));
    }
  }

  copy<T>(block.state, scratch.dstate, {block.rows, block.columns});
  for_each_panel<BackwardPanel, kPanelVectors>(spec, block, scratch);
  for (Index t = 0; t < block.steps; ++t) {
    *block.grads[MatrixLayer::kBeta].row(t) = dot<T>(dv.row(t), v.row(t), block.columns);
    for (Index c = 0; c < block.columns; c += kLanes<T>)
      store(dv.row(t) + c, load<T>(dv.row(t) + c) * splat(beta[t]));
  }
  if ((block.wanted & ~(1U << MatrixLayer::kV | 1U << MatrixLayer::kBeta)) == 0) return;

  const Extent keys = {block.steps, whole_lines<T>(block.rows)};
  for (const Matrix<T>& sums :
       {block.grads[MatrixLayer::kQ], block.grads[MatrixLayer::kK], scratch.ddecay})
    copy<T>({}, sums, keys);
  if (spec.correction != Correction::kNone) copy<T>({}, scratch.db, keys);
  if (spec.correction == Correction::kRankOne) copy<T>({}, block.grads[MatrixLayer::kA], keys);
  for (Index row = 0; row < block.rows; row += kLanes<T>) {
    if (spec.correction == Correction::kNone) {
      RowGrads<T, Correction::kNone>(spec, block, scratch, row).run();
    } else if (spec.correction == Correction::kDelta) {
      RowGrads<T, Correction::kDelta>(spec, block, scratch, row).run();
    } else {
      RowGrads<T, Correction::kRankOne>(spec, block, scratch, row).run();
    }
  }
  prepare_backward(spec, block, scratch);
}
