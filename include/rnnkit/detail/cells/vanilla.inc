// The equations of the cell that vanilla.hpp describes. Its f is in the place of a gate's
// activation.

template <class T>
struct Vanilla {
  static constexpr Index kGates = 1;
  static constexpr bool kHasState = false;

  template <class At, class Options>
  static RNNKIT_INLINE void forward(const At& at, const Options& cell) {
    const Activated<T> h = cell.gate(at.preactivation(0));
    at.set_output(h.value);
    at.save(0, h.saved);
  }

  template <class Options>
  static RNNKIT_INLINE void backward(const BackwardUnits<T>& at, const Options& cell) {
    const Vec<T> saved = std::is_same_v<Options, General<T>> ? at.saved(0) : at.output();
    at.set_grad(0, at.d_output() * cell.gate.recall(saved).derivative);
  }
};

template <class T, class Activation>
const StageKernels<T>* vanilla_kernels(bool is_general) {
  return stage_kernels<T, Plain<T, Activation>, Vanilla<T>>(is_general);
}
