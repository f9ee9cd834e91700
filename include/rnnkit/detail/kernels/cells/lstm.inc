// The LSTM. Each gate's sum is W x + b + R h + b'. The brackets are options.
//
//   i  = sigmoid(sum [+ p c])
//   f  = sigmoid(sum [+ p c])   [or 1 - i]
//   g  = tanh(sum)
//   c' = [clip] (f c + i g)
//   o  = sigmoid(sum [+ p c'])
//   h' = [w_hr] (o tanh(c'))

template <class T>
struct Lstm {
  enum : Index { kI, kF, kG, kO };
  enum : Index { kPeepI, kPeepF, kPeepO };
  static constexpr Index kGates = 4;
  static constexpr Index kOldC = kGates;  ///< It is saved after the gates.
  static_assert(kOldC + 1 == traits_of(Cell::kLstm).saved_values);

  template <class Options>
  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at, const Options& cell) {
    const Vec<T> old_c = at.c();
    const Activated<T> i = cell.gate(peep(at, cell, kPeepI, old_c, at.sum(kI)));
    const Activated<T> f =
        cell.coupled_gates ? one_minus(i) : cell.gate(peep(at, cell, kPeepF, old_c, at.sum(kF)));
    const Activated<T> g = cell.candidate(at.sum(kG));
    at.set_c(cell.clip_c(fma(f.value, old_c, i.value * g.value)).value);

    at.save(kI, i.kept);
    at.save(kF, f.kept);
    at.save(kG, g.kept);
    at.save(kOldC, old_c);
  }

  template <class Options>
  static RNNKIT_INLINE void finish(const ForwardUnits<T>& at, const Options& cell) {
    const Activated<T> o = cell.gate(peep(at, cell, kPeepO, at.c(), at.sum(kO)));
    at.set_output(o.value * cell.squash(at.c()).value);
    at.save(kO, o.kept);
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    const Vec<T> old_c = at.saved(kOldC);
    const Activated<T> i = cell.gate.recall(at.saved(kI));
    const Activated<T> f = cell.coupled_gates ? one_minus(i) : cell.gate.recall(at.saved(kF));
    const Activated<T> g = cell.candidate.recall(at.saved(kG));
    const Activated<T> o = cell.gate.recall(at.saved(kO));
    const Activated<T> c = cell.clip_c(fma(f.value, old_c, i.value * g.value));
    const Activated<T> tanh_c = cell.squash(c.value);

    const Vec<T> dh = at.d_output();
    const Vec<T> delta_o = dh * tanh_c.value * o.slope;
    const Vec<T> dc =
        peep(at, cell, kPeepO, delta_o, fma(dh * o.value, tanh_c.slope, at.dc())) * c.slope;
    const Vec<T> delta_i = dc * (cell.coupled_gates ? g.value - old_c : g.value) * i.slope;
    const Vec<T> delta_f = cell.coupled_gates ? splat(T{0}) : dc * old_c * f.slope;
    at.set_delta(kI, delta_i);
    at.set_delta(kF, delta_f);
    at.set_delta(kG, dc * i.value * g.slope);
    at.set_delta(kO, delta_o);

    const Vec<T> old_dc = peep(at, cell, kPeepI, delta_i, dc * f.value);
    at.set_old_dc(cell.coupled_gates ? old_dc : peep(at, cell, kPeepF, delta_f, old_dc));
    if (cell.peephole) {
      at.set_delta(kGates + kPeepI, delta_i * old_c);
      at.set_delta(kGates + kPeepF, delta_f * old_c);
      at.set_delta(kGates + kPeepO, delta_o * c.value);
    }
  }

  /// sum [+ p value]
  template <class At, class Options>
  static RNNKIT_INLINE Vec<T> peep(const At& at, const Options& cell, Index gate, Vec<T> value,
                                   Vec<T> sum) {
    return cell.peephole ? fma(at.peephole(gate), value, sum) : sum;
  }

  static RNNKIT_INLINE Activated<T> one_minus(const Activated<T>& gate) {
    return {splat(T{1}) - gate.value, -gate.slope, gate.kept};
  }
};

/// The second stage of an LSTM with a projection. The product is all there is to it.
template <class T>
struct Projection {
  template <class Options>
  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at, const Options& /*cell*/) {
    at.set_output(at.stage_sum(0));
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& /*cell*/) {
    at.set_delta(0, at.d_output());
  }
};

template <class T>
struct EquationsOf<T, Cell::kLstm> : Stages<Lstm<T>, Lstm<T>, Projection<T>> {};
