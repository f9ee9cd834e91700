// The vanilla cell:  h' = f(W x + b + R h + b'). Its options have f as a gate's activation.

template <class T>
struct Vanilla {
  static constexpr Index kInputGates = 1, kGates = 1;
  static constexpr bool kHasState = false;

  template <class At, class Options>
  static RNNKIT_INLINE void forward(const At& at, const Options& cell) {
    const Activated<T> h = cell.gate(at.preactivation(0));
    at.set_output(h.value);
    at.save(0, h.saved);
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    const Vec<T> saved = std::is_same_v<Options, General<T>> ? at.saved(0) : at.h();
    at.set_grad(0, at.d_output() * cell.gate.from_saved(saved).derivative);
  }
};
