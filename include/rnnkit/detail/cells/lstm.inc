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
  static constexpr Index kInputGates = 4, kGates = 4;
  static constexpr bool kHasState = true;
  static constexpr bool kHasFinish = true;
  static constexpr Index kOldC = kGates;  ///< It is saved after the gates.

  template <class At, class Options>
  static RNNKIT_INLINE void forward(const At& at, const Options& cell) {
    const Vec<T> old_c = at.state();
    const Activated<T> i = cell.gate(peep(at, cell, kPeepI, old_c, at.preactivation(kI)));
    const Activated<T> f = cell.coupled_gates
                               ? one_minus(i)
                               : cell.gate(peep(at, cell, kPeepF, old_c, at.preactivation(kF)));
    const Activated<T> g = cell.candidate(at.preactivation(kG));
    at.set_state(cell.clip_c(fma(f.value, old_c, i.value * g.value)).value);

    at.save(kI, i.saved);
    at.save(kF, f.saved);
    at.save(kG, g.saved);
    at.save(kOldC, old_c);
  }

  template <class At, class Options>
  static RNNKIT_INLINE void finish(const At& at, const Options& cell) {
    const Activated<T> o = cell.gate(peep(at, cell, kPeepO, at.state(), at.preactivation(kO)));
    at.set_output(o.value * cell.squash(at.state()).value);
    at.save(kO, o.saved);
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    const Vec<T> old_c = at.saved(kOldC);
    const Activated<T> i = cell.gate.from_saved(at.saved(kI));
    const Activated<T> f = cell.coupled_gates ? one_minus(i) : cell.gate.from_saved(at.saved(kF));
    const Activated<T> g = cell.candidate.from_saved(at.saved(kG));
    const Activated<T> o = cell.gate.from_saved(at.saved(kO));
    const Activated<T> c = cell.clip_c(fma(f.value, old_c, i.value * g.value));
    const Activated<T> tanh_c = cell.squash(c.value);

    const Vec<T> dh = at.d_output();
    const Vec<T> d_o = dh * tanh_c.value * o.derivative;
    const Vec<T> dc =
        peep(at, cell, kPeepO, d_o, fma(dh * o.value, tanh_c.derivative, at.d_state())) *
        c.derivative;
    const Vec<T> d_i = dc * (cell.coupled_gates ? g.value - old_c : g.value) * i.derivative;
    const Vec<T> d_f = cell.coupled_gates ? splat(T{0}) : dc * old_c * f.derivative;
    at.set_grad(kI, d_i);
    at.set_grad(kF, d_f);
    at.set_grad(kG, dc * i.value * g.derivative);
    at.set_grad(kO, d_o);

    const Vec<T> old_dc = peep(at, cell, kPeepI, d_i, dc * f.value);
    at.set_d_state(cell.coupled_gates ? old_dc : peep(at, cell, kPeepF, d_f, old_dc));
    if (cell.peephole) {
      at.set_vector_grad(kPeepI, d_i * old_c);
      at.set_vector_grad(kPeepF, d_f * old_c);
      at.set_vector_grad(kPeepO, d_o * c.value);
    }
  }

  /// sum [+ p value], for the peephole p of a gate.
  template <class At, class Options>
  static RNNKIT_INLINE Vec<T> peep(const At& at, const Options& cell, Index gate, Vec<T> value,
                                   Vec<T> sum) {
    return cell.peephole ? fma(at.vector(gate), value, sum) : sum;
  }

  static RNNKIT_INLINE Activated<T> one_minus(const Activated<T>& gate) {
    return {splat(T{1}) - gate.value, -gate.derivative, gate.saved};
  }
};

/// The second stage of an LSTM with a projection. The product is all there is to it.
template <class T>
struct Projection {
  static constexpr Index kInputGates = 4, kGates = 1;

  template <class At, class Options>
  static RNNKIT_INLINE void forward(const At& at, const Options& /*cell*/) {
    at.set_output(at.recurrent(0));
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& /*cell*/) {
    at.set_recurrent_grad(0, at.d_output());
  }
};
