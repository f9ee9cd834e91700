// The equations of the GRU that gru.hpp describes.

namespace gru {

enum : Index { kR, kZ, kN, kGates };
inline constexpr Index kRecurrentN = kGates;  ///< R h + b' is saved after the gates.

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
  const Activated<T> z = cell.gate.recall(at.saved(kZ));
  const Activated<T> n = cell.candidate.recall(at.saved(kN));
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
  static constexpr Index kGates = gru::kGates;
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
    const Activated<T> r = cell.gate.recall(at.saved(kR));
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
    const Activated<T> r = cell.gate.recall(at.saved(kR));
    at.set_grad(kR, at.d_output() * at.old_h() * r.derivative);
    at.set_dh(fma(at.d_output(), r.value, at.dh()));
  }
};

/// The second stage multiplies that by n's rows of R.
template <class T>
struct Candidate {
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

template <class T>
const StageKernels<T>* gru_kernels(bool is_general, bool reset_before) {
  using Options = Plain<T, Sigmoid<T>>;
  return reset_before ? stage_kernels<T, Options, gru::Gates<T>, gru::Candidate<T>>(is_general)
                      : stage_kernels<T, Options, gru::ResetAfter<T>>(is_general);
}
