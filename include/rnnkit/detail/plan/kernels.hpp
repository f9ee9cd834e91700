// The one door to vector code. A call gets pointers to the kernels that it needs, from a function
// that is compiled for its scalar, its KernelSet and its kind. No other kernel is compiled.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/cells/stage.hpp"
#include "rnnkit/detail/gemm/halves.hpp"
#include "rnnkit/detail/gemm/weights.hpp"
#include "rnnkit/detail/simd/targets.hpp"
#include "rnnkit/detail/util/optimisation.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The kinds of call that need different kernels.
enum class Caller { kInference, kPrepacked, kStream, kTraining, kBackward };

constexpr bool trains(Caller caller) { return caller >= Caller::kTraining; }

/// What decides a call's kernels. It is all within the call's set.
struct KernelRequest {
  const Config& config;
  Precision precision;
  Isa isa;  ///< Not kBest.
  unsigned cpu_features;
  bool has_options;
  bool has_fast_activations;
  bool fuses;  ///< Whether a fused kernel would gain.
  bool is_unpacked;
};

/// The kernels of one call. Any that it has no use for is null.
template <class T>
struct Kernels {
  /// `extent` is that of `from`, and nothing outside it is read.
  using Move = void (*)(Matrix<const T> from, Matrix<T> to, Extent extent);

  Move copy;  ///< An absent `from` is zero.
  Move add;
  /// One sum for each column, of its values times any factors.
  void (*sum_rows)(Matrix<const T> from, Matrix<const T> factors, Extent extent, T* sums);
  const Gemm<T>* full;  ///< For kFull, and for the small products of any precision.
  /// In a narrow precision: for a step's products; and for input products and weight gradients.
  /// Only AMX makes them differ, and the plan gives it those that have enough rows.
  const Gemm<T>* for_steps;
  const Gemm<T>* for_chunks;
  const Gemm<T>* unpacked;
  const Gemm<T>* identity;  ///< For a product without weights.
  CellKernels<T> cell;
};

#define RNNKIT_KERNELS "rnnkit/detail/plan/kernels.inc"
#include "rnnkit/detail/simd/each_target.inc"

#if RNNKIT_NEON_TARGET
namespace neon {
#include "rnnkit/detail/gemm/neon.inc"
}
#endif

template <class T, unsigned Set, Caller Who>
void choose_kernels(const KernelRequest& request, Kernels<T>& kernels) {
  warn_if_unoptimised<T>();
  RNNKIT_ON_ISA(Set, request.isa, choose<T, Set, Who>(request, kernels))
}

/// All that the checks and the drivers know of a KernelSet, so that every set shares their code.
template <class T>
struct KernelSource {
  unsigned set;
  void (*choose)(const KernelRequest& request, Kernels<T>& kernels);
};

template <class T, class Set, Caller Who>
RNNKIT_INLINE KernelSource<T> kernel_source() {
  return {Set::kBits, choose_kernels<T, Set::kBits, Who>};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
