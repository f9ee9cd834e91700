// The GRU, in its two forms.
//
//   r, z = sigmoid(W x + b + R h + b')
//   n  = tanh(W x + b + r (R h + b'))    or, with the reset before,   tanh(W x + b + R (r h) + b')
//   h' = n + z (h - n)

namespace gru {

enum : Index { kR, kZ, kN, kGates };
inline constexpr Index kRecurrentN = kGates;  ///< R h + b' is saved after the gates.
static_assert(kRecurrentN + 1 == traits_of(Cell::kGru).saved_values);

/// h' = n + z (h - n)
template <class T>
RNNKIT_INLINE void update(const ForwardUnits<T>& at, Vec<T> z, const Activated<T>& n) {
  at.set_output(fma(z, at.old_h() - n.value, n.value));
  at.save(kN, n.kept);
}

template <class T>
struct UpdateDeltas {
  Vec<T> z;
  Vec<T> n;
};

template <class T, class Options>
RNNKIT_INLINE UpdateDeltas<T> update_backward(const BackwardUnits<T>& at, const Options& cell) {
  const Activated<T> z = cell.gate.recall(at.saved(kZ));
  const Activated<T> n = cell.candidate.recall(at.saved(kN));
  const Vec<T> dh = at.d_output();
  const UpdateDeltas<T> deltas = {dh * (at.old_h() - n.value) * z.slope,
                                  dh * (splat(T{1}) - z.value) * n.slope};
  at.set_delta(kZ, deltas.z);
  at.set_delta(kN, deltas.n);
  at.set_bypass(dh * z.value);
  return deltas;
}

template <class T>
struct ResetAfter {
  template <class Options>
  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at, const Options& cell) {
    const Activated<T> r = cell.gate(at.sum(kR));
    const Vec<T> recurrent_n = at.stage_sum(kN);
    at.park(fma(r.value, recurrent_n, at.input_sum(kN)));
    at.save(kR, r.kept);
    at.save(kRecurrentN, recurrent_n);
  }

  template <class Options>
  static RNNKIT_INLINE void finish(const ForwardUnits<T>& at, const Options& cell) {
    const Activated<T> z = cell.gate(at.sum(kZ));
    update(at, z.value, cell.candidate(at.parked()));
    at.save(kZ, z.kept);
  }

  /// The deltas of the recurrent sums follow those of the input sums.
  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    const Activated<T> r = cell.gate.recall(at.saved(kR));
    const UpdateDeltas<T> deltas = update_backward(at, cell);
    const Vec<T> delta_r = deltas.n * at.saved(kRecurrentN) * r.slope;
    at.set_delta(kR, delta_r);
    at.set_delta(kGates + kR, delta_r);
    at.set_delta(kGates + kZ, deltas.z);
    at.set_delta(kGates + kN, deltas.n * r.value);
  }
};

/// With the reset before, the first stage gives r h, and passes z on.
template <class T>
struct Gates {
  template <class Options>
  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at, const Options& cell) {
    const Activated<T> r = cell.gate(at.sum(kR));
    const Activated<T> z = cell.gate(at.sum(kZ));
    at.set_output(r.value * at.old_h());
    at.pass_on(z.value);
    at.save(kR, r.kept);
    at.save(kZ, z.kept);
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    const Activated<T> r = cell.gate.recall(at.saved(kR));
    at.set_delta(kR, at.d_output() * at.old_h() * r.slope);
    at.set_bypass(fma(at.d_output(), r.value, at.bypass()));
  }
};

/// The second stage has only n's sum.
template <class T>
struct Candidate {
  template <class Options>
  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at, const Options& cell) {
    update(at, at.passed_on(), cell.candidate(at.input_sum(kN) + at.stage_sum(0)));
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    update_backward(at, cell);
  }
};

}  // namespace gru

template <class T>
struct EquationsOf<T, Cell::kGru> : Stages<gru::ResetAfter<T>, gru::Gates<T>, gru::Candidate<T>> {};
