// Where a batch's real rows are. The layers leave layouts, strides, lengths and masks to this file.
#pragma once

#include <algorithm>
#include <cstdint>

#include "rnnkit/detail/exec/rows.hpp"
#include "rnnkit/detail/front/check_call.hpp"
#include "rnnkit/detail/layers/row_maps.hpp"
#include "rnnkit/types/batch.hpp"
#include "rnnkit/types/tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace layers {

/// A row, in multiples of a view's two strides. Packed row r is {0, r}.
struct RowIndex {
  Index step;
  Index sequence;
};

/// Some columns of one of the caller's tensors.
template <class T>
class Columns {
 public:
  Columns(const Sequence<T>& tensor, const Batch& batch, Index features, Range columns)
      : view_(view_of(tensor, batch, features, false)), columns_(columns) {}

  RNNKIT_INLINE Row<T> operator[](RowIndex at) const {
    const Index row = at.step * view_.step_stride + at.sequence * view_.batch_stride;
    return {view_.data + row + columns_.begin, columns_.size()};
  }

 private:
  SequenceView<T> view_;
  Range columns_;
};

/// Calls visit(row, is_real) for every stored row, in the layout's order.
template <class Visit>
void for_each_row(const Batch& batch, const Visit& visit) {
  const bool packed = batch.layout == Layout::kPacked;
  const bool by_sequence = batch.layout == Layout::kBatchMajor;
  const Index rows = stored_rows(batch);
  const Index inner_count = packed ? rows : by_sequence ? batch.seq_length : batch.batch_size;
  for (Index outer = 0; outer * inner_count < rows; ++outer) {
    for (Index inner = 0; inner < inner_count; ++inner) {
      const RowIndex at = by_sequence ? RowIndex{inner, outer} : RowIndex{outer, inner};
      visit(at, packed || (at.step < length_of(batch, at.sequence) &&
                           !is_masked(batch, at.step, at.sequence)));
    }
  }
}

/// Follows one sequence through a tensor in the batch's layout, whose steps may be windows.
class StepCursor {
 public:
  StepCursor(const Batch& batch, Index sequence)
      : batch_(&batch), sequence_(sequence), live_(batch.batch_size) {}

  RowIndex index() const {
    return batch_->layout == Layout::kPacked ? RowIndex{0, first_row_ + sequence_}
                                             : RowIndex{step_, sequence_};
  }

  /// steps_of(length) is how many steps the tensor has for a sequence, and never falls as the
  /// length grows.
  template <class StepsOf>
  void advance(const StepsOf& steps_of) {
    if (is_ragged(*batch_)) {
      // Every sequence comes this way, so a scan for those that have ended would cost N squared.
      const auto is_live = [&](Index length) { return steps_of(length) > step_; };
      const std::int32_t* const lengths = batch_->lengths;
      if (!is_live(lengths[live_ - 1]))
        live_ = std::partition_point(lengths, lengths + live_, is_live) - lengths;
    }
    first_row_ += live_;
    ++step_;
  }

 private:
  const Batch* batch_;
  Index sequence_;
  Index step_ = 0;
  Index first_row_ = 0;  ///< Of this step, if packed.
  Index live_;           ///< The sequences in the step before, if packed.
};

/// Gives the real rows of one sequence, one by one.
class RealSteps {
 public:
  RealSteps(const Batch& batch, Index sequence) : batch_(&batch), cursor_(batch, sequence) {}

  /// The next real row. There must be one left.
  RowIndex next() {
    for (;;) {
      const RowIndex at = cursor_.index();
      cursor_.advance([](Index length) { return length; });
      if (!is_masked(*batch_, at.step, at.sequence)) return at;
    }
  }

 private:
  const Batch* batch_;
  StepCursor cursor_;
};

}  // namespace layers
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
