// The GRU, in its two forms.
//
//   r, z = sigmoid(W x + b + R h + b')
//   n  = tanh(W x + b + r (R h + b'))    or, with the reset before,   tanh(W x + b + R (r h) + b')
//   h' = n + z (h - n)

namespace gru {

/// The gates, and n's R h + b', which is saved after them.
enum : Index { kR, kZ, kN, kRecurrentN };

/// h' = n + z (h - n)
template <class At, class T>
RNNKIT_INLINE void update(const At& at, Vec<T> z, const Activated<T>& n) {
  at.set_output(fma(z, at.old_h() - n.value, n.value));
  at.save(kN, n.saved);
}

template <class T>
struct UpdateGrads {
  Vec<T> z;
  Vec<T> n;
};

template <class T, class Options>
RNNKIT_INLINE UpdateGrads<T> update_backward(const BackwardUnits<T>& at, const Options& cell) {
  const Activated<T> z = cell.gate.from_saved(at.saved(kZ));
  const Activated<T> n = cell.candidate.from_saved(at.saved(kN));
  const Vec<T> dh = at.d_output();
  const UpdateGrads<T> grads = {dh * (at.old_h() - n.value) * z.derivative,
                                dh * (splat(T{1}) - z.value) * n.derivative};
  at.set_grad(kZ, grads.z);
  at.set_grad(kN, grads.n);
  at.set_dh(dh * z.value);
  return grads;
}

template <class T>
struct ResetAfter {
  static constexpr Index kInputGates = 3, kGates = 3;
  static constexpr bool kHasState = false;
  static constexpr bool kHasFinish = true;

  template <class At, class Options>
  static RNNKIT_INLINE void forward(const At& at, const Options& cell) {
    const Activated<T> r = cell.gate(at.preactivation(kR));
    const Vec<T> recurrent_n = at.recurrent(kN);
    at.set_output(fma(r.value, recurrent_n, at.input(kN)));  // Until finish.
    at.save(kR, r.saved);
    at.save(kRecurrentN, recurrent_n);
  }

  template <class At, class Options>
  static RNNKIT_INLINE void finish(const At& at, const Options& cell) {
    const Activated<T> z = cell.gate(at.preactivation(kZ));
    update(at, z.value, cell.candidate(at.output()));
    at.save(kZ, z.saved);
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    const Activated<T> r = cell.gate.from_saved(at.saved(kR));
    const UpdateGrads<T> grads = update_backward(at, cell);
    const Vec<T> d_r = grads.n * at.saved(kRecurrentN) * r.derivative;
    at.set_grad(kR, d_r);
    at.set_recurrent_grad(kR, d_r);
    at.set_recurrent_grad(kZ, grads.z);
    at.set_recurrent_grad(kN, grads.n * r.value);
  }
};

/// With the reset before, the first stage gives r h, and passes z on.
template <class T>
struct Gates {
  static constexpr Index kInputGates = 3, kGates = 2;

  template <class At, class Options>
  static RNNKIT_INLINE void forward(const At& at, const Options& cell) {
    const Activated<T> r = cell.gate(at.preactivation(kR));
    const Activated<T> z = cell.gate(at.preactivation(kZ));
    at.set_output(r.value * at.old_h());
    at.set_state(z.value);
    at.save(kR, r.saved);
    at.save(kZ, z.saved);
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    const Activated<T> r = cell.gate.from_saved(at.saved(kR));
    at.set_grad(kR, at.d_output() * at.old_h() * r.derivative);
    at.set_dh(fma(at.d_output(), r.value, at.dh()));
  }
};

/// The second stage multiplies r h by n's rows of R.
template <class T>
struct Candidate {
  static constexpr Index kInputGates = 3, kGates = 1;

  template <class At, class Options>
  static RNNKIT_INLINE void forward(const At& at, const Options& cell) {
    update(at, at.state(), cell.candidate(at.input(kN) + at.recurrent(0)));
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    update_backward(at, cell);
  }
};

}  // namespace gru
