// All the scans' kernels for one instruction set. As in plan/kernels.inc, they spell out every
// fused multiply-add and never feed a bare product to a sum.

namespace scan {

// clang-format off
#include "rnnkit/detail/scan/moves.inc"
#include "rnnkit/detail/scan/selective.inc"
#include "rnnkit/detail/scan/matrix.inc"
#include "rnnkit/detail/scan/matrix_backward.inc"
#include "rnnkit/detail/scan/conv.inc"
// clang-format on

/// Each layer's file has a forward() and a backward(), which its type of Scratch selects.
template <class T, class Layer, bool IsBackward>
void run(const ScanSpec& spec, ScanBlock<T>& block) {
  Arena<T> arena = {block.scratch};
  const typename ScanLayer<Layer>::template Scratch<T> scratch(arena, spec, block, IsBackward);
  if constexpr (IsBackward) {
    backward<T>(spec, block, scratch);
  } else {
    forward<T>(spec, block, scratch);
  }
}

template <class T, class Layer, bool IsBackward>
ScanKernels<T> kernels() {
  return {move<T, false>, IsBackward ? move<T, IsBackward> : nullptr, run<T, Layer, IsBackward>};
}

}  // namespace scan
