// What the two halves of backward have in common.
#pragma once

#include "rnnkit/detail/job.hpp"
#include "rnnkit/detail/plan.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct BackwardArguments {
  const Params<T>* params;  ///< Null in backward_weights.
  const Sequence<const T>& x;
  const OutputGrads<T>& output_grads;
  const InputGrads<T>& input_grads;
  const ParamGrads<T>& param_grads;
  const ReserveLayout<T>& reserve;
  const DeltasLayout<T>* deltas;  ///< Null in the one-call form.
  const BackwardLayout<T>& workspace;
};

template <class View>
bool wants(const Grad<View>& grad) {
  return grad.req != GradReq::kNull;
}

template <class T>
struct BackwardJob {
  /// The deltas of a chunk's rows.
  Matrix<T> deltas(Lane lane, const Chunk& chunk) const {
    if (!call.deltas) return call.workspace.deltas[lane.direction];
    return call.deltas->lanes[lane.index].from(
        job.rows.first_row(job.rows.all(), chunk.steps.begin));
  }

  /// The lane's own h, in the reserve.
  Track<const T> h_track(Lane lane) const {
    return job.own_track(call.reserve.outputs[lane.layer], lane.direction)
        .from_column(lane.direction * job.model.output_size);
  }

  /// The h from which each step of a patch started.
  void gather_old_h(Lane lane, const Chunk& patch, Matrix<T> to) const {
    const Index width = job.model.output_size;
    const Range slots = patch.slots;
    const bool has_first = patch.steps.begin == 0;
    if (has_first)
      job.kernels.copy(call.reserve.hx[lane.index].from(slots.begin), to, {slots.size(), width});
    const Chunk before = {{has_first ? 0 : patch.steps.begin - 1, patch.steps.end - 1}, slots};
    job.rows.gather(h_track(lane), before, width, to.from(has_first ? slots.size() : 0));
    job.cut(lane, patch, {0, width}, to);
  }

  const Job<T>& job;
  const BackwardArguments<T>& call;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
