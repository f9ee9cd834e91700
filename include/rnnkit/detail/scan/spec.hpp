// What the checks and the drivers know of a scan. All three have one shape: some heads, each with a
// state of K rows whose V columns are independent. A selective scan's group is a head, with a
// column for each channel; a convolution has one head, with a row for each past step.
#pragma once

#include "rnnkit/detail/util/matrix.hpp"
#include "rnnkit/types/scans.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A tensor's axes, as letters:
///
///   T, N  steps and sequences         K  the state's rows        W  K + 1 rows
///   H     heads                       V  the state's columns     D  heads and columns, as one axis
///   G     groups of heads
class ScanAxes {
 public:
  constexpr ScanAxes(const char* letters = "") : letters_(letters) {
    for (; letters[rank_] != '\0'; ++rank_) bits_ |= bit(letters[rank_]);
  }

  constexpr int rank() const { return rank_; }
  constexpr char operator[](int axis) const { return letters_[axis]; }
  constexpr bool has(char letter) const { return (bits_ & bit(letter)) != 0; }

  constexpr bool is_param() const { return !has('N'); }
  /// Whether all the columns of a head read the same values.
  constexpr bool is_shared() const { return !has('V') && !has('D'); }

 private:
  static constexpr unsigned bit(char letter) { return 1U << (letter - 'A'); }

  const char* letters_;
  int rank_ = 0;
  unsigned bits_ = 0;
};

enum class Need {
  kRequired,
  kOrZero,
  kOrOne,
  kOrOff,  ///< Without it, its term is left out and it has no gradient.
  kNever,  ///< The layer's options have no use for it.
};

struct ScanTensor {
  const char* name;
  const char* grad_name;
  ScanAxes axes;
  Need need;
};

inline constexpr int kMaxScanInputs = 8;  ///< Beside the state.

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

struct ScanSpec {
  const char* name;
  Index heads;
  Index groups;
  Index rows;
  Index columns;
  /// The most that a kernel takes at once. Each block repeats the work on what its head shares, so
  /// blocks are narrow only where threads would lack work.
  Index block_columns;
  Index cost;  ///< Of a step of one column, in multiply-adds.
  int count;   ///< Of the inputs.
  const ScanTensor* inputs;
  int values;  ///< The input that has y's shape.
  ScanAxes state_axes;

  bool activates = false;  ///< With softplus, or a convolution with SiLU.
  Decay decay = Decay::kNone;
  Correction correction = Correction::kNone;
  double scale = 1;
  double eps = 0;  ///< Above 0 if q and k are brought to unit norm.

  bool saves_steps() const { return correction != Correction::kNone; }

  Index extent(char axis) const {
    switch (axis) {
      case 'H': return heads;
      case 'G': return groups;
      case 'K': return rows;
      case 'W': return rows + 1;
      case 'V': return columns;
      default: return heads * columns;
    }
  }

  /// The values that a tensor has for a step of a sequence; or if it has no steps, for a sequence.
  Index values_in(const ScanAxes& axes) const {
    Index count_of_values = 1;
    for (int axis = 0; axis < axes.rank(); ++axis)
      count_of_values *= axes[axis] == 'T' || axes[axis] == 'N' ? 1 : extent(axes[axis]);
    return count_of_values;
  }

  /// A tensor's part in a block of so many steps and columns.
  Extent part_of(const ScanAxes& axes, Index steps, Index block_width) const {
    const Index along_k = axes.has('K') ? rows : axes.has('W') ? rows + 1 : 1;
    if (!axes.has('T')) return {along_k, block_width};
    return {steps, axes.is_shared() ? along_k : block_width};
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
