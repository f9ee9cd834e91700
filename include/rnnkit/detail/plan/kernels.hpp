// The one door to vector code: a table of functions for each instruction set.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/cells/stage_args.hpp"
#include "rnnkit/detail/gemm/gemm.hpp"
#include "rnnkit/detail/gemm/halves.hpp"
#include "rnnkit/detail/simd/targets.hpp"
#include "rnnkit/detail/util/optimisation.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct Kernels {
  /// `extent` is that of `from`, and nothing outside it is read.
  using Move = void (*)(Matrix<const T> from, Matrix<T> to, Extent extent);
  /// As in gemm/balance.inc. Only for float.
  using Balance = void (*)(const Unpacked<T>& from, T* factors, T* reciprocals);

  Move copy;  ///< An absent `from` is zero.
  Move add;
  Move transpose;
  /// One sum for each column, of its values times any factors.
  void (*sum_rows)(Matrix<const T> from, Matrix<const T> factors, Extent extent, T* sums);
  Balance balance_features;
  Balance balance_rows;
  bool (*has_vnni)();
  const Gemm<T>* (*gemm)(Precision precision, bool vnni);
  const StageKernels<T>* (*cell)(const Config& config, bool is_general);
  FusedKernel<T> (*fused)(const Config& config);
};

#define RNNKIT_KERNELS "rnnkit/detail/plan/kernels.inc"
#include "rnnkit/detail/simd/each_target.inc"

#if RNNKIT_NEON_TARGET
namespace neon {
#include "rnnkit/detail/gemm/neon.inc"
}
#endif

template <class T>
const Kernels<T>* kernels_for(Isa isa) {
  warn_if_unoptimised<T>();
  return RNNKIT_FOR_ISA(isa, kKernels<T>);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
