// The vanilla cell:  h' = f(W x + b + R h + b')

template <class T, class F>
struct Vanilla {
  static constexpr Index kGates = 1;

  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at) { at.set_h(F::value(at.sum(0))); }

  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at) {
    at.set_delta(0, F::backward(at.saved(0), at.dh()));
  }
};
