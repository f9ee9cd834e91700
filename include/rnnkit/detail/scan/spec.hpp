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

struct ScanShape {
  Index heads;
  Index groups;
  Index rows;
  Index columns;
};

struct ScanSpec : ScanShape {
  const char* name;
  const ScanTensor* inputs;
  int count;   ///< Of the inputs.
  int values;  ///< The input that has y's shape.
  ScanAxes state_axes;
  Index cost = 0;  ///< Of a step of one column, in multiply-adds.
  /// The most that a kernel takes at once. Each block repeats the work on what its head shares, so
  /// blocks are narrower only where threads would lack work.
  Index block_columns = 128;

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
