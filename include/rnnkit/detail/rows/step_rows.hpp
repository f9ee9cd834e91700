// Our own tensors with a row for each step and slot.
#pragma once

#include "rnnkit/batch.hpp"
#include "rnnkit/detail/base/carver.hpp"
#include "rnnkit/detail/rows/rows.hpp"
#include "rnnkit/detail/rows/spans.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Some such tensors, for lanes or for layers. If there are fewer than those, they take turns. If
/// they have no room for all the steps, they hold those of the span in hand.
template <class T>
class StepRows {
 public:
  StepRows() = default;
  StepRows(const Batch& batch, Index count, Extent each, Carver& carver)
      : tensors_(carver.matrices<T>(count, each.rows, each.columns)),
        count_(count),
        slots_(batch.batch_size),
        holds_all_(each.rows == all_rows(batch)) {}

  /// From the first row of a step on. Absent if the rows are empty.
  Matrix<T> at(Index index, Range span, Index step) const {
    return tensor(index).from((step - first_step(span)) * slots_);
  }

  /// As a lane walks through it, whose steps go the same way as the rows or are `reversed`.
  Track<T> track(Index index, Range span, bool reversed = false) const {
    const auto [data, stride] = tensor(index);
    return {data, slots_ * stride, stride, first_step(span), RowOrder::kBySlot, reversed};
  }

 private:
  Matrix<T> tensor(Index index) const { return tensors_[index < count_ ? index : index % count_]; }
  Index first_step(Range span) const { return holds_all_ ? 0 : span.begin; }

  Matrices<T> tensors_ = {};
  Index count_ = 1;
  Index slots_ = 0;
  bool holds_all_ = true;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
