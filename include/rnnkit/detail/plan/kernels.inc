// All the kernels of one instruction set, and their table.
//
// Kernels spell out every fused multiply-add and never feed a plain product to a sum. Otherwise a
// compiler may fuse them in one copy of a loop and not in another, and the bits would differ.

// clang-format off
#include "rnnkit/detail/simd/moves.inc"
#include "rnnkit/detail/simd/activations.inc"
#include "rnnkit/detail/gemm/tile.inc"
#include "rnnkit/detail/gemm/blocking.inc"
#include "rnnkit/detail/gemm/plain.inc"
#include "rnnkit/detail/gemm/float.inc"
#include "rnnkit/detail/gemm/quantise.inc"
#include "rnnkit/detail/gemm/int8.inc"
#include "rnnkit/detail/gemm/int16.inc"
#include "rnnkit/detail/gemm/balance.inc"
#include "rnnkit/detail/cells/onnx_activations.inc"
#include "rnnkit/detail/cells/options.inc"
#include "rnnkit/detail/cells/units.inc"
#include "rnnkit/detail/cells/loops.inc"
#include "rnnkit/detail/cells/fused.inc"
#include "rnnkit/detail/cells/builtin.inc"
// clang-format on

template <class T>
const Gemm<T>* gemm_for([[maybe_unused]] Precision precision, [[maybe_unused]] bool vnni) {
  if constexpr (std::is_same_v<T, float>) {
    using Int8 = std::conditional_t<kHasExactQuads, Int8InQuads<T, false>, Int8InPairs<T>>;
    if constexpr (kCompilesVnni) {
      if (vnni && precision == Precision::kInt8) return &kInt8Gemm<Int8InQuads<T, true>>;
      if (vnni && precision == Precision::kInt16) return &kInt16Gemm<T, RNNKIT_X86_TARGETS != 0>;
    }
    switch (precision) {
      case Precision::kFull: break;
      case Precision::kFloat16: return &kHalfGemm<T, Precision::kFloat16, Float16>;
      case Precision::kBFloat16: return &kHalfGemm<T, Precision::kBFloat16, BFloat16>;
      case Precision::kInt8: return &kInt8Gemm<Int8>;
      case Precision::kInt16: return &kInt16Gemm<T, false>;
    }
  }
  return &kFullGemm<T>;
}

template <class T>
constexpr Kernels<T> all_kernels() {
  Kernels<T> all = {copy<T>, add<T>,   transpose<T>, sum_rows<T>,        nullptr,
                    nullptr, has_vnni, gemm_for<T>,  builtin_kernels<T>, fused_kernel<T>};
  if constexpr (std::is_same_v<T, float>) {
    all.balance_features = balance_features<T>;
    all.balance_rows = balance_rows<T>;
  }
  return all;
}

template <class T>
inline constexpr Kernels<T> kKernels = all_kernels<T>();
