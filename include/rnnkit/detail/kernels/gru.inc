// The GRU.
//
//   r, z = sigmoid(W x + b + R h + b')
//   n = tanh(W x + b + r (R h + b'))
//   h' = n + z (h - n)

template <class T>
struct Gru {
  enum : Index { kR, kZ, kN, kGates, kRecurrentN = kGates };

  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at) {
    const Vec<T> r = Sigmoid<T>::value(at.sum(kR));
    const Vec<T> z = Sigmoid<T>::value(at.sum(kZ));
    const Vec<T> recurrent_n = at.recurrent_sum(kN);
    const Vec<T> n = Tanh<T>::value(fma(r, recurrent_n, at.input_sum(kN)));
    at.set_h(fma(z, at.old_h() - n, n));

    at.save(kR, r);
    at.save(kZ, z);
    at.save(kN, n);
    at.save(kRecurrentN, recurrent_n);
  }

  /// The deltas of the input sums come first, then those of the recurrent sums.
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at) {
    const Vec<T> r = at.saved(kR);
    const Vec<T> z = at.saved(kZ);
    const Vec<T> n = at.saved(kN);

    const Vec<T> dh = at.dh();
    const Vec<T> delta_n = Tanh<T>::backward(n, dh * (splat(T{1}) - z));
    const Vec<T> delta_z = Sigmoid<T>::backward(z, dh * (at.old_h() - n));
    const Vec<T> delta_r = Sigmoid<T>::backward(r, delta_n * at.saved(kRecurrentN));
    at.set_delta(kR, delta_r);
    at.set_delta(kZ, delta_z);
    at.set_delta(kN, delta_n);
    at.set_delta(kGates + kR, delta_r);
    at.set_delta(kGates + kZ, delta_z);
    at.set_delta(kGates + kN, delta_n * r);
    at.set_bypass(dh * z);
  }
};
