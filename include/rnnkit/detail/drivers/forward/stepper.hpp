// The innermost loop of the forward driver: a product, then the cell while the sums are in L1.
#pragma once

#include <algorithm>

#include "rnnkit/detail/kernels/kernel_table.hpp"
#include "rnnkit/detail/memory/packed_weights.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One stage of some rows, at one step after another.
template <class T>
class Stepper {
 public:
  using ApplyCell = void (*)(const ForwardPointwise<T>&);

  /// With more rows than this, even the sums of the narrowest group would leave the caches.
  static constexpr Index kMaxRows = 128;

  /// `cell` is that of the first step, and is moved on. `sums` is where it reads the stage's.
  Stepper(const PackedGates<T>& weights, ForwardPointwise<T>& cell, Matrix<const T> operand,
          Matrix<T> sums)
      : weights_(weights),
        cell_(cell),
        product_(weights.product(cell.rows, operand, cell.units, sums)),
        group_(units_in_a_group()) {}

  /// Every other step takes the groups in reverse, and so starts with weights that are still in L2.
  RNNKIT_INLINE void take(Index step, Multiply<T> multiply, ApplyCell apply_cell) {
    const Range units = cell_.units;
    if (units.size() <= group_) {
      multiply(product_);
      return apply_cell(cell_);
    }
    const Index groups = ceil_div(units.size(), group_);
    for (Index turn = 0; turn < groups; ++turn) {
      const Index index = step % 2 == 0 ? turn : groups - 1 - turn;
      cell_.units = units.piece(units.begin + index * group_, group_);
      multiply(weights_.product(cell_.rows, product_.left, cell_.units, product_.result));
      apply_cell(cell_);
    }
    cell_.units = units;
  }

  /// To the next step of a one-stage cell, given the rows of a step in a chunk and on the tape. It
  /// moves only the pointers: the copy of a whole Matrix would wait for the store to half of it.
  RNNKIT_INLINE void move_on(Index chunk_rows, Index tape_rows) {
    product_.left.data = cell_.old_h.data = cell_.output.data;
    cell_.output.data = cell_.output.row(chunk_rows);
    cell_.input_sums.data = cell_.input_sums.row(chunk_rows);
    cell_.saved.data = cell_.saved.from(tape_rows).data;
  }

 private:
  /// A group of units has at most this many bytes of sums, which stay in L1,
  static constexpr Index kGroupSumBytes = 16 << 10;
  /// and about this many of weights, a small part of L2.
  static constexpr Index kGroupWeightBytes = 64 << 10;
  /// But it has this many lines of sums, to hide the latency of an FMA.
  static constexpr Index kLeastSumLines = 4;

  Index units_in_a_group() const {
    const Index lines =
        std::max(cell_.rows * (kGroupWeightBytes / kGroupSumBytes), weights_.lines());
    const Index unit_bytes = lines * weights_.gates * Index{sizeof(T)};
    if (unit_bytes * cell_.units.size() <= kGroupWeightBytes) return cell_.units.size();
    const Index least =
        weights_.precision == Precision::kInt8
            ? kInt8UnitsAtOnce
            : ceil_div(kLeastSumLines, cell_.rows * weights_.gates) * kPanelWidth<T>;
    return std::max(kGroupWeightBytes / unit_bytes / kPanelWidth<T> * kPanelWidth<T>, least);
  }

  const PackedGates<T>& weights_;
  ForwardPointwise<T>& cell_;
  Product<T> product_;
  Index group_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
