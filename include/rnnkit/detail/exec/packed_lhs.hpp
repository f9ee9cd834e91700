// The lhs of a stage's product, which every slice of a phase needs all of.
#pragma once

#include "rnnkit/detail/exec/team.hpp"
#include "rnnkit/detail/gemm/gemm.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Packing a large lhs is shared out in a phase of its own. With a small one, that
/// wait would take longer than each slice packing a copy on its stack.
template <class T>
class PackedLhs {
 public:
  /// `shared` has a packed row for each of `rows`. Call this outside any phase.
  RNNKIT_INLINE PackedLhs(Team& team, const Gemm<T>& gemm, Matrix<const T> rows, Extent extent,
                          Matrix<T> shared, const T* factors = nullptr)
      : gemm_(gemm),
        rows_(rows),
        extent_(extent),
        to_(shared),
        factors_(factors),
        is_packed_(!gemm.pack_lhs) {
    if (is_packed_ || team.slices() == 1) return;
    if (const Index stride = gemm.packing.lhs_stride(extent.columns);
        extent.rows * stride <= kCopyValues) {
      to_ = {copy_, stride};
      return;
    }
    for (const Slice slice : team.phase()) {
      const Range some = slice.of(extent.rows, gemm.packing.row_group);
      gemm.pack_lhs({rows.from(some.begin), {some.size(), extent.columns}, {}, factors},
                    shared.from(some.begin));
    }
    rows_ = shared;
    is_packed_ = true;
  }

  /// The packed rows. Call this in a slice.
  RNNKIT_INLINE Matrix<const T> packed() {
    if (!is_packed_) {
      gemm_.pack_lhs({rows_, extent_, {}, factors_}, to_);
      rows_ = to_;
      is_packed_ = true;
    }
    return rows_;
  }

 private:
  static constexpr Index kCopyValues = (6 << 10) / Index{sizeof(T)};

  const Gemm<T>& gemm_;
  Matrix<const T> rows_;
  Extent extent_;
  Matrix<T> to_;
  const T* factors_;
  bool is_packed_;
  alignas(kLineBytes) T copy_[kCopyValues];
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
