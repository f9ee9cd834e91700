// The scans' vector code, for each instruction set. A program compiles only the layers and the
// passes that it calls.
#pragma once

#include "rnnkit/detail/plan/kernels.hpp"
#include "rnnkit/detail/scan/layers.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A matrix in one of the caller's tensors.
template <class T>
struct StridedMatrix {
  StridedMatrix(T* first, Index down, Index across)
      : data(first), row_stride(down), column_stride(across) {}
  template <class U>
  StridedMatrix(Matrix<U> dense) : StridedMatrix(dense.data, dense.stride, 1) {}

  /// Every so many rows, from `first` on.
  StridedMatrix rows_from(Index first, Index every = 1) const {
    return {data + first * row_stride, every * row_stride, column_stride};
  }

  StridedMatrix transposed() const { return {data, column_stride, row_stride}; }

  T* data;
  Index row_stride;
  Index column_stride;
};

template <class T>
struct ScanKernels {
  using Move = void (*)(const StridedMatrix<const T>& from, const StridedMatrix<T>& to,
                        Extent extent);

  Move copy;
  Move add;  ///< Null going forward.
  void (*run)(const ScanSpec& spec, ScanBlock<T>& block);
};

#define RNNKIT_KERNELS "rnnkit/detail/scan/kernels.inc"
#include "rnnkit/detail/simd/each_target.inc"

template <class T, unsigned Set, class Layer, bool IsBackward>
ScanKernels<T> choose_scan_kernels(Isa isa) {
  warn_if_unoptimised<T>();
  RNNKIT_ON_ISA(Set, isa, scan::kernels<T, Layer, IsBackward>())
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
