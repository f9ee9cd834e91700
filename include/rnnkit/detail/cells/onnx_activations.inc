// ONNX's activations, chosen at run time. Each keeps NaN, and keeps its argument for backward.

/// Clamps x. The derivative is 1 on the bounds, as in PyTorch's clamp.
template <class T>
RNNKIT_INLINE Activated<T> clip(Vec<T> x, const Clip<T>& bounds) {
  const Vec<T> one = splat(T{1});
  if (!bounds.is_set) return {x, one, x};
  const Vec<T> value = min(max(x, splat(bounds.low)), splat(bounds.high));
  const Vec<T> zero = splat(T{0});
  return {value, select_le(value, x, select_le(x, value, one, zero), zero), x};
}

/// The value and the derivative, before any clip.
template <class T>
RNNKIT_INLINE Activated<T> unclipped(const ActivationOptions<T>& options, Vec<T> x) {
  const Vec<T> zero = splat(T{0});
  const Vec<T> one = splat(T{1});
  const Vec<T> alpha = splat(options.alpha);
  const Vec<T> beta = splat(options.beta);
  switch (options.kind) {
    case ActivationKind::kSigmoid: return Sigmoid<T>{}(x);
    case ActivationKind::kTanh: return Tanh<T>{}(x);
    case ActivationKind::kRelu: return Relu<T>{}(x);
    case ActivationKind::kAffine: return {fma(alpha, x, beta), alpha, x};
    case ActivationKind::kLeakyRelu:
      return {select_le(x, zero, alpha * x, x), select_le(x, zero, alpha, one), x};
    case ActivationKind::kThresholdedRelu:
      return {select_le(x, alpha, zero, x), select_le(x, alpha, zero, one), x};
    case ActivationKind::kScaledTanh: {
      const Activated<T> tanh = Tanh<T>{}(beta * x);
      return {alpha * tanh.value, alpha * beta * tanh.derivative, x};
    }
    case ActivationKind::kHardSigmoid: {
      const Vec<T> line = fma(alpha, x, beta);
      return {min(max(line, zero), one),
              select_le(line, zero, zero, select_le(one, line, zero, alpha)), x};
    }
    case ActivationKind::kElu: {
      // e^x - 1 = 2 t / (1 - t), with t = tanh(x / 2), does not cancel near 0.
      const Vec<T> t = Tanh<T>{}(x * splat(T{0.5})).value;
      return {select_le(x, zero, alpha * (t + t) / (one - t), x),
              select_le(x, zero, alpha * InverseExponential<T>::of(-x).value(), one), x};
    }
    case ActivationKind::kSoftsign: {
      // Beyond this the value is 1 to the last bit, and infinity would give NaN.
      const Vec<T> large = splat(T{0x1p60});
      const Vec<T> finite = min(max(x, -large), large);
      const Vec<T> denominator = one + abs(finite);
      return {finite / denominator, one / (denominator * denominator), x};
    }
    default: return Softplus<T>{}(x);
  }
}

/// Clips and activates. It is not inlined, since a cell has up to five activations.
template <class T>
RNNKIT_NOINLINE void activate(const ActivationOptions<T>& options, const Vec<T>& x,
                              Activated<T>& result) {
  const Activated<T> clipped = clip<T>(x, options.clip);
  const Activated<T> activated = unclipped(options, clipped.value);
  result = {activated.value, activated.derivative * clipped.derivative, x};
}

template <class T>
struct OnnxActivation {
  const ActivationOptions<T>& options;

  RNNKIT_INLINE Activated<T> operator()(Vec<T> x) const {
    Activated<T> result;
    activate(options, x, result);
    return result;
  }
  RNNKIT_INLINE Activated<T> from_saved(Vec<T> x) const { return (*this)(x); }
};
