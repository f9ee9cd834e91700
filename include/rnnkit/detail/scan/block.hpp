// What a scan's driver hands to a kernel.
#pragma once

#include "rnnkit/detail/scan/spec.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Cuts scratch into matrices that start on cache lines. With no scratch, it only counts.
template <class T>
struct Arena {
  Matrix<T> take(Index rows, Index stride) {
    const Matrix<T> taken = {base ? base + used : nullptr, stride};
    used += whole_lines<T>(rows * stride);
    return taken;
  }

  /// A matrix whose rows are padded to whole lines.
  Matrix<T> take_padded(Index rows, Index columns) { return take(rows, odd_lines<T>(columns)); }

  T* base = nullptr;
  Index used = 0;
};

/// Brings the next block's inputs and outputs into the cache, a little at a time, while a kernel
/// works on this one's. They are short runs that lie far apart, which the hardware cannot foresee.
class Prefetcher {
 public:
  struct Rows {
    const void* first;
    Index stride;  ///< In bytes.
    Index count;
    Index bytes;  ///< Of each.
  };

  void clear() { count_ = current_ = row_ = lines_ = 0; }

  void add(const Rows& rows) {
    all_[count_++] = rows;
    lines_ += rows.count * (rows.bytes / kLineBytes + 1);
  }

  /// A kernel says how often it will call next().
  void spread_over(Index calls) { quota_ = lines_ == 0 ? 0 : ceil_div(lines_, calls), credit_ = 0; }

  RNNKIT_INLINE void next() {
    for (credit_ += quota_; credit_ > 0 && current_ < count_;) {
      const Rows& rows = all_[current_];
      const Index first = row_ * rows.stride, last = first + rows.bytes - 1;
      for (Index byte = first; byte < last; byte += kLineBytes) prefetch<kToL2>(rows.first, byte);
      prefetch<kToL2>(rows.first, last);
      credit_ -= rows.bytes / kLineBytes + 1;
      if (++row_ >= rows.count) row_ = 0, ++current_;
    }
  }

 private:
  Rows all_[2 * kMaxScanInputs + 3];
  Index count_ = 0, lines_ = 0;
  Index current_ = 0, row_ = 0;
  Index quota_ = 0, credit_ = 0;
};

/// What a kernel works on: some steps with no reset among them, for some columns of one head. Rows
/// fill whole lines, if need be with zeros, but one value for each step is a dense column.
template <class T>
struct ScanBlock {
  Index steps;
  Index rows;
  Index columns;  ///< With the padding.
  /// Each is its copy; or going forward, it may be in the caller's tensor.
  Matrix<const T> inputs[kMaxScanInputs];
  /// A kernel may overwrite those that have steps, and point `inputs` at them.
  Matrix<T> copies[kMaxScanInputs];
  unsigned given;   ///< A bit for each input that the caller has given.
  Matrix<T> y;      ///< Forward, it may be x or v. Backward, it is a copy of its gradient.
  Matrix<T> saved;  ///< In training, a row of the reserve for each step, if the layer saves any.
  Matrix<const T> old_state;
  /// Forward, where the new state goes, which may be `old_state`. Backward, the gradient of the new
  /// state, which the kernel turns into that of the old.
  Matrix<T> state;
  Matrix<T> grads[kMaxScanInputs];  ///< A kernel writes at least those that are wanted.
  unsigned wanted;
  T* scratch;  ///< For the kernel's own use.
  Prefetcher* prefetcher;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
