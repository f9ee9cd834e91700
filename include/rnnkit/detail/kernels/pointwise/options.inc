// A cell's equations are written once, against its options: an activation for the gates, one
// for the candidate and one to squash the LSTM's c, which are ONNX's f, g and h. With Plain options
// the extras compile to nothing.

/// The default activation of a cell in one of its places.
template <class T, Cell Which, int Place>
constexpr auto default_activation() {
  constexpr ActivationKind kKind = traits_of(Which).activations[Place];
  if constexpr (kKind == ActivationKind::kSigmoid) {
    return Sigmoid<T>{};
  } else if constexpr (kKind == ActivationKind::kRelu) {
    return Relu<T>{};
  } else {
    static_assert(kKind == ActivationKind::kTanh || kKind == ActivationKind::kDefault);
    return std::conditional_t<Place == 0, CarefulTanh<T>, Tanh<T>>{};
  }
}

template <class T, Cell Which>
struct Plain {
  static RNNKIT_INLINE Plain of(const Pointwise<T>& /*all*/) { return {}; }

  RNNKIT_INLINE Activated<T> clip_c(Vec<T> c) const { return {c, splat(T{1}), c}; }

  decltype(default_activation<T, Which, 0>()) gate;
  decltype(default_activation<T, Which, 1>()) candidate;
  decltype(default_activation<T, Which, 2>()) squash;
  static constexpr bool peephole = false;       // NOLINT(readability-identifier-naming)
  static constexpr bool coupled_gates = false;  // NOLINT(readability-identifier-naming)
};

template <class T>
struct General {
  static RNNKIT_INLINE General of(const Pointwise<T>& all) {
    const CellOptions<T>& options = *all.options;
    return {{options.activations[0]}, {options.activations[1]}, {options.activations[2]},
            all.peephole != nullptr,  options.coupled_gates,    options.cell_clip};
  }

  RNNKIT_INLINE Activated<T> clip_c(Vec<T> c) const { return clip<T>(c, cell_clip); }

  OnnxActivation<T> gate;
  OnnxActivation<T> candidate;
  OnnxActivation<T> squash;
  bool peephole;
  bool coupled_gates;
  Interval<T> cell_clip;
};
