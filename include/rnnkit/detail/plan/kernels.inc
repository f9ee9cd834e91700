// All the kernels of one instruction set, and the choice among them.
//
// Kernels spell out every fused multiply-add and never feed a bare product to a sum. Otherwise a
// compiler may fuse them in one copy of a loop and not in another, and the bits would differ.

// clang-format off
#include "rnnkit/detail/simd/moves.inc"
#include "rnnkit/detail/simd/activations.inc"
#include "rnnkit/detail/gemm/tile.inc"
#include "rnnkit/detail/gemm/blocking.inc"
#include "rnnkit/detail/gemm/unpacked.inc"
#include "rnnkit/detail/gemm/float.inc"
#include "rnnkit/detail/gemm/quantise.inc"
#include "rnnkit/detail/gemm/balance.inc"
#include "rnnkit/detail/gemm/int8.inc"
#include "rnnkit/detail/gemm/int16.inc"
#if RNNKIT_X86_TARGETS
#include "rnnkit/detail/gemm/amx.inc"
#endif
#include "rnnkit/detail/cells/onnx_activations.inc"
#include "rnnkit/detail/cells/options.inc"
#include "rnnkit/detail/cells/loops.inc"
#include "rnnkit/detail/cells/fused.inc"
#include "rnnkit/detail/cells/builtin.inc"
// clang-format on

/// The last of some Gemms whose variant needs no feature that the CPU lacks.
template <class T, unsigned... Needs>
const Gemm<T>* best_gemm(unsigned features, const Gemm<T>* const (&gemms)[sizeof...(Needs)]) {
  const Gemm<T>* best = nullptr;
  Index index = 0;
  ((best = (features & Needs) == Needs ? gemms[index] : best, ++index), ...);
  return best;
}

template <class T, class Half>
void choose_halves(Kernels<T>& kernels) {
  kernels.for_steps = &kHalfGemm<T, Half>;
  kernels.full = &kRoundedGemm<T, Half>;
}

template <class T, unsigned Set, Caller Who, unsigned... Int16Needs, unsigned... Int8Needs>
void choose_narrow(const KernelRequest& request, [[maybe_unused]] Kernels<T>& kernels,
                   std::integer_sequence<unsigned, Int16Needs...> /*int16_variants*/,
                   std::integer_sequence<unsigned, Int8Needs...> /*int8_variants*/) {
  constexpr bool kBackward = Who == Caller::kBackward;
  [[maybe_unused]] const Precision precision = request.precision;
  if constexpr (has(Set, Precision::kInt16)) {
    if (precision == Precision::kInt16)
      kernels.for_steps = best_gemm<T, Int16Needs...>(request.cpu_features,
                                                      {&kInt16Gemm<T, Int16Needs, kBackward>...});
  }
  if constexpr (has(Set, Precision::kInt8) && !trains(Who)) {
    if (precision == Precision::kInt8)
      kernels.for_steps =
          best_gemm<T, Int8Needs...>(request.cpu_features, {&kInt8Gemm<T, Int8Needs>...});
  }
  if constexpr (has(Set, Precision::kFloat16) && !trains(Who)) {
    if (precision == Precision::kFloat16) choose_halves<T, Float16>(kernels);
  }
  if constexpr (has(Set, Precision::kBFloat16) && !trains(Who)) {
    if (precision == Precision::kBFloat16) choose_halves<T, BFloat16>(kernels);
  }
}

#if RNNKIT_X86_TARGETS
template <class T, unsigned Set, Caller Who>
const Gemm<T>* amx_gemm([[maybe_unused]] Precision precision) {
  if constexpr (has(Set, Precision::kInt16)) {
    if (precision == Precision::kInt16) return &kInt16AmxGemm<T, Who == Caller::kBackward>;
  }
  if constexpr (has(Set, Precision::kInt8) && !trains(Who)) {
    if (precision == Precision::kInt8) return &kInt8AmxGemm<T>;
  }
  return nullptr;
}
#endif

template <class T, unsigned Set, Caller Who>
void choose(const KernelRequest& request, Kernels<T>& kernels) {
  constexpr bool kBackward = Who == Caller::kBackward;
  kernels.copy = copy<T>;
  kernels.add = add<T>;
  if constexpr (kBackward) kernels.sum_rows = sum_rows<T>;
  kernels.identity = &kIdentityGemm<T, kBackward>;
  kernels.full = &kFullGemm<T, kBackward>;
  if constexpr (has(Set, Precision::kFull) && Who != Caller::kPrepacked && Who != Caller::kStream) {
    if (request.is_unpacked) kernels.unpacked = &kUnpackedGemm<T, kBackward>;
  }
  if constexpr (std::is_same_v<T, float>)
    choose_narrow<T, Set, Who>(request, kernels, Int16Variants{}, Int8Variants{});
#if RNNKIT_X86_TARGETS
  // Every target that has VNNI's variants can finish AMX's sums.
  if constexpr (std::is_same_v<T, float> && Int16Variants::size() > 1) {
    if (request.cpu_features & kCpuAmx)
      kernels.for_chunks = amx_gemm<T, Set, Who>(request.precision);
  }
#endif
  choose_builtin<T, Set, Who>(request, kernels.cell);
}
