// The overlaps that spoil no result, because of the order in which the drivers read and write.
#pragma once

#include "rnnkit/detail/front/uses.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class Aliases {
 public:
  explicit Aliases(const Plan<T>& plan)
      : plan_(plan), model_(plan.model), batch_(plan.batch), backward_(is_backward(plan.pass)) {}

  /// For two uses that overlap, at least one of them written.
  bool is_harmless(const Use& a, const Use& b) const {
    if (a.role > b.role) return is_harmless(b, a);
    if (a.role >= Role::kOutput) return may_both_write(a, b);
    if (b.role != Role::kOutput && b.role != Role::kLastState) return false;
    if (a.role != Role::kFirstState && b.role == Role::kOutput) return is_read_first(a, b.region);

    // Each direction of a layer loads its states first, and stores them last.
    const bool are_states = a.role == Role::kFirstState && b.role == Role::kLastState;
    if (!is_one_slice_of_sequences() &&
        ((is_ragged(batch_) && !are_states) || !is_aligned(a.region, b.region, Region::kSequence)))
      return false;
    if (model_.directions == 1 && !are_states)
      return !backward_ || a.role != Role::kX || model_.layers == 1;
    return a.region.axes[Region::kLayer].count == b.region.axes[Region::kLayer].count &&
           is_aligned(a.region, b.region, Region::kLayer);
  }

 private:
  /// Forward, slices of the sequences do not wait for each other. Backward they do, for each chunk.
  bool is_one_slice_of_sequences() const { return backward_ || plan_.partition.sequences == 1; }

  /// Whether each row of x or dy is gathered before y or dx is scattered over it.
  bool is_read_first(const Use& input, const Region& out) const {
    const Region& in = input.region;
    const Index rows = most_rows(batch_);
    const bool is_other_layer = model_.layers > 1 && (!backward_ || input.role == Role::kDy);
    if (model_.directions == 2) return is_other_layer;
    if (is_other_layer && rows < plan_.layout.segments.rows) return true;
    const bool is_one_chunk =
        plan_.partition.layers == 1 && rows <= (backward_ ? kBackwardChunkRows : kForwardChunkRows);
    if (is_one_slice_of_sequences() && is_one_chunk) return true;

    // With a mask, or with lengths in reverse, the sequences are at different times.
    const bool is_in_step = !batch_.mask && (!model_.is_reversed(0) || !batch_.lengths);
    if (!is_one_slice_of_sequences() || !is_in_step) {
      if (is_ragged(batch_)) return is_aligned(in, out, Region::kStep);
      if (!is_aligned(in, out, Region::kSequence)) return false;
    }
    return model_.is_reversed(0) == backward_ ? !overlaps_higher(out, in, Region::kStep)
                                              : !overlaps_higher(in, out, Region::kStep);
  }

  bool may_both_write(const Use& a, const Use& b) const {
    const bool both_add = a.req == GradReq::kAddTo && b.req == GradReq::kAddTo;
    if (both_add && plan_.partition.slices() == 1) return true;
    if (a.role == Role::kParamGrad && b.role == Role::kParamGrad) return may_be_tied(a, b);
    if (b.role != Role::kLastState) return false;
    if (a.role == Role::kOutput) return !backward_ && b.number == 0 && ends_y(b.region, a.region);
    return both_add && is_aligned(a.region, b.region, Region::kSequence) &&
           is_aligned(a.region, b.region, Region::kLayer);
  }

  /// Whether hy meets y only in the rows of the last step, which get the same values.
  bool ends_y(const Region& hy, const Region& y) const {
    if (batch_.mask || model_.config.sum_directions) return false;
    const Index steps = batch_.seq_length;
    for (Index n = 0; batch_.lengths && n < batch_.batch_size; ++n) {
      if (batch_.lengths[n] != steps) return false;
    }
    const Index lower = model_.layer_directions() - model_.directions;
    if (overlap(hy.part(Region::kLayer, {0, lower}), y)) return false;
    const Index stride = y.axes[Region::kSequence].stride;
    for (Index direction = 0; direction < model_.directions; ++direction) {
      const Region h = hy.part(Region::kLayer, {lower + direction, lower + direction + 1});
      const Index time = model_.is_reversed(direction) ? 0 : steps - 1;
      const Index row = is_ragged(batch_) ? time * batch_.batch_size : time;
      const bool is_same = h.first == y.first + row * y.axes[Region::kStep].stride +
                                          direction * y.axes[Region::kLayer].stride &&
                           (batch_.batch_size == 1 || h.axes[Region::kSequence].stride == stride);
      if (!is_same && overlap(h, y)) return false;
    }
    return true;
  }

  /// Whether the gradients of two tensors take turns at one destination, and the later one adds.
  bool may_be_tied(const Use& a, const Use& b) const {
    const Index layer_a = a.layer_direction / model_.directions;
    const Index layer_b = b.layer_direction / model_.directions;
    if (layer_a != layer_b) return (layer_a < layer_b ? a : b).req == GradReq::kAddTo;
    if (a.layer_direction != b.layer_direction) {
      return plan_.partition.directions == 1 &&
             (a.layer_direction > b.layer_direction ? a : b).req == GradReq::kAddTo;
    }
    // One slice takes the same rows of two products that are equally tall.
    if (model_.is_custom()) return false;
    const Product& input = model_.cell(layer_a).inputs[0];
    const Product& recurrent = model_.cell(layer_a).stages[0];
    const auto are = [&](Index first, Index second) {
      return std::minmax(a.number, b.number) == std::minmax(first, second);
    };
    return a.req == GradReq::kAddTo && b.req == GradReq::kAddTo &&
           a.region.first == b.region.first && a.region.width == b.region.width &&
           input.rows() == recurrent.rows() &&
           (are(input.weights, recurrent.weights) || are(input.bias, recurrent.bias));
  }

  const Plan<T>& plan_;
  const Model& model_;
  const Batch& batch_;
  const bool backward_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
