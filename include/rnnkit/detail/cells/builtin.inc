// From a Config to the functions of its cell's stages.

#include "rnnkit/detail/cells/gru.inc"
#include "rnnkit/detail/cells/lstm.inc"
#include "rnnkit/detail/cells/vanilla.inc"

template <class T>
const StageKernels<T>* builtin_kernels(const Config& config, bool is_general) {
  switch (config.cell) {
    case Cell::kLstm: return lstm_kernels<T>(is_general);
    case Cell::kGru: return gru_kernels<T>(is_general, config.gru_reset_before);
    case Cell::kRnnRelu: return vanilla_kernels<T, Relu<T>>(is_general);
    default: return vanilla_kernels<T, CarefulTanh<T>>(is_general);
  }
}

/// For a plain cell of one stage. Null where the sums would not fit the registers.
template <class T, class Gated = Plain<T, Sigmoid<T>>, class Ungated = Plain<T, CarefulTanh<T>>>
FusedKernel<T> fused_kernel([[maybe_unused]] const Config& config) {
  if constexpr (std::is_same_v<T, float> && kAccumulators >= 6 * kLineVectors<T>) {
    const Index units = config.hidden_size;
    switch (config.cell) {
      case Cell::kLstm: return Fused<T, Lstm<T>, Gated>::of(units);
      case Cell::kGru: return Fused<T, gru::ResetAfter<T>, Gated>::of(units);
      case Cell::kRnnRelu: return Fused<T, Vanilla<T>, Plain<T, Relu<T>>>::of(units);
      case Cell::kRnnTanh: return Fused<T, Vanilla<T>, Ungated>::of(units);
      default: break;
    }
  }
  return nullptr;
}

/// For inference with a plain cell.
template <class T>
CellKernels<T> fast_kernels(const Config& config) {
  using Gated = Plain<T, FastSigmoid<T>, FastTanh<T>>;
  using Ungated = Plain<T, FastTanh<T>>;
  const FusedKernel<T> fused = fused_kernel<T, Gated, Ungated>(config);
  switch (config.cell) {
    case Cell::kLstm: return {kForwardKernels<T, Gated, Lstm<T>, Projection<T>>, fused};
    case Cell::kGru:
      return {config.gru_reset_before ? kForwardKernels<T, Gated, gru::Gates<T>, gru::Candidate<T>>
                                      : kForwardKernels<T, Gated, gru::ResetAfter<T>>,
              fused};
    case Cell::kRnnTanh: return {kForwardKernels<T, Ungated, Vanilla<T>>, fused};
    default: return {builtin_kernels<T>(config, false), fused};
  }
}
