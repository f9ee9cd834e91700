// The LSTM. Each gate's sum is W x + b + R h + b'.
//
//   i, f, o = sigmoid(sum)    g = tanh(sum)
//   c' = f c + i g
//   h' = o tanh(c')

template <class T>
struct Lstm {
  enum : Index { kI, kF, kG, kO, kGates, kOldC = kGates };

  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at) {
    const Vec<T> old_c = at.old_c();
    const Vec<T> i = Sigmoid<T>::value(at.sum(kI));
    const Vec<T> f = Sigmoid<T>::value(at.sum(kF));
    const Vec<T> g = Tanh<T>::value(at.sum(kG));
    const Vec<T> c = fma(f, old_c, i * g);
    const Vec<T> o = Sigmoid<T>::value(at.sum(kO));
    at.set_c(c);
    at.set_h(o * Tanh<T>::value(c));

    at.save(kI, i);
    at.save(kF, f);
    at.save(kG, g);
    at.save(kO, o);
    at.save(kOldC, old_c);
  }

  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at) {
    const Vec<T> i = at.saved(kI);
    const Vec<T> f = at.saved(kF);
    const Vec<T> g = at.saved(kG);
    const Vec<T> o = at.saved(kO);
    const Vec<T> old_c = at.saved(kOldC);
    const Vec<T> tanh_c = Tanh<T>::value(fma(f, old_c, i * g));

    const Vec<T> dh = at.dh();
    const Vec<T> dc = fma(dh, Tanh<T>::backward(tanh_c, o), at.dc());
    at.set_delta(kI, Sigmoid<T>::backward(i, dc * g));
    at.set_delta(kF, Sigmoid<T>::backward(f, dc * old_c));
    at.set_delta(kG, Tanh<T>::backward(g, dc * i));
    at.set_delta(kO, Sigmoid<T>::backward(o, dh * tanh_c));
    at.set_old_dc(dc * f);
  }
};
