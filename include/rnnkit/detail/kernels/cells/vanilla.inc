// The vanilla cell:  h' = f(W x + b + R h + b'), where f is in the place of a gate's activation.

template <class T>
struct Vanilla {
  template <class Options>
  static RNNKIT_INLINE void forward(const ForwardUnits<T>& at, const Options& cell) {
    const Activated<T> h = cell.gate(at.sum(0));
    at.set_output(h.value);
    at.save(0, h.kept);
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    at.set_delta(0, at.d_output() * cell.gate.recall(at.saved(0)).slope);
  }
};

template <class T>
struct EquationsOf<T, Cell::kRnnRelu> : Stages<Vanilla<T>> {};
template <class T>
struct EquationsOf<T, Cell::kRnnTanh> : Stages<Vanilla<T>> {};
