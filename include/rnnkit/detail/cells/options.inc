// A cell's equations are written once, against its options: an activation for the gates, one
// for the candidate and one to squash the LSTM's c, which are ONNX's f, g and h. With Plain options
// the extras compile to nothing.

template <class T, class GateActivation, class Squash = Tanh<T>>
struct Plain {
  static RNNKIT_INLINE Plain of(const StageArgs<T>& /*args*/) { return {}; }

  RNNKIT_INLINE Activated<T> clip_c(Vec<T> c) const { return {c, splat(T{1}), c}; }

  GateActivation gate;
  Squash candidate;
  Squash squash;
  static constexpr bool peephole = false;       // NOLINT(readability-identifier-naming)
  static constexpr bool coupled_gates = false;  // NOLINT(readability-identifier-naming)
};

template <class T>
struct General {
  static RNNKIT_INLINE General of(const StageArgs<T>& args) {
    const CellOptions<T>& options = *args.options;
    return {{options.activations[0]}, {options.activations[1]}, {options.activations[2]},
            options.peephole,         options.coupled_gates,    options.cell_clip};
  }

  RNNKIT_INLINE Activated<T> clip_c(Vec<T> c) const { return clip<T>(c, cell_clip); }

  OnnxActivation<T> gate;
  OnnxActivation<T> candidate;
  OnnxActivation<T> squash;
  bool peephole;
  bool coupled_gates;
  Clip<T> cell_clip;
};
