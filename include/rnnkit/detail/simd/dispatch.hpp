// From an instruction set to its kernel table.
#pragma once

#include <type_traits>

#include "rnnkit/detail/simd/portable.hpp"
#include "rnnkit/runtime.hpp"

#if RNNKIT_X86_TARGETS
#include "rnnkit/detail/simd/avx2.hpp"
#include "rnnkit/detail/simd/avx512.hpp"
#endif

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// `isa` must be supported.
template <class T>
const KernelTable<T>& kernels_for([[maybe_unused]] Isa isa) {
#if RNNKIT_X86_TARGETS
  if (isa == Isa::kBest) isa = best_isa();
  if (isa == Isa::kAvx512) return avx512::kTable<T>;
  if (isa == Isa::kAvx2) return avx2::kTable<T>;
#endif
  return portable::kTable<T>;
}

/// The product for prepacked weights.
template <class T>
Multiply<T> multiply_for(Isa isa, [[maybe_unused]] Precision precision) {
  if constexpr (std::is_same_v<T, float>) {
    const auto index = static_cast<int>(precision);
#if RNNKIT_X86_TARGETS
    if (isa == Isa::kBest) isa = best_isa();
    if (isa == Isa::kAvx512) return avx512::kMultiplies<T>[index];
    if (isa == Isa::kAvx2) return avx2::kMultiplies<T>[index];
#endif
    return portable::kMultiplies<T>[index];
  } else {
    return kernels_for<T>(isa).multiply;
  }
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
