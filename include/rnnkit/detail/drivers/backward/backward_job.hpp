// What the two halves of backward have in common.
#pragma once

#include "rnnkit/detail/drivers/job.hpp"
#include "rnnkit/detail/memory/backward_layout.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct BackwardTensors {
  Sequence<const T> x;
  ParamGrads<T> param_grads;  ///< All frozen in backward_data.

  // backward_weights has none of these:
  const Params<T>* params = nullptr;
  OutputGrads<T> output_grads = {};
  InputGrads<T> input_grads = {};
};

template <class T>
struct BackwardBuffers {
  const ReserveLayout<T>& reserve;
  const DeltasLayout<T>* deltas;  ///< Null in the one-call form.
  const BackwardLayout<T>& workspace;
};

template <class T>
class BackwardJob : public Job<T> {
 public:
  BackwardJob(const Call& valid, const BackwardTensors<T>& tensors,
              const BackwardBuffers<T>& buffers)
      : Job<T>(valid, buffers.workspace.schedule),
        given(tensors),
        work(buffers.workspace),
        kept_deltas(buffers.deltas),
        checkpoints(buffers.reserve.checkpoints),
        tape(buffers.reserve.tape ? *buffers.reserve.tape : work.tape),
        lower_h(home_of_lower_h(valid.model, valid.batch, valid.pass) == LowerH::kOnTape
                    ? tape.h
                    : buffers.reserve.lower_h) {}

  /// False in backward_weights, which is given them.
  bool finds_deltas() const { return given.params != nullptr; }
  bool recomputes() const { return work.forward.has_value(); }

  /// The deltas of a chunk's rows.
  Matrix<T> deltas(const Lane& lane, const Chunk& chunk) const {
    if (!kept_deltas) return work.deltas[lane.direction];
    return kept_deltas->lanes[lane.index].from(
        this->rows.first_row(this->rows.all(), chunk.steps.begin));
  }

  /// The h from which each of a chunk's steps started, for the slice's share of its rows.
  void gather_old_h(const Lane& lane, const Slice& slice, const Chunk& chunk) const {
    const Index width = this->model.output_size;
    const Range share = slice.of_lane.of(this->rows.count(chunk));
    this->rows.for_each_patch(chunk, share, [&](const Chunk& patch, Index row) {
      const Matrix<T> old_h = work.old_h[lane.direction].from(row);
      const Range slots = patch.slots;
      Chunk before = {{patch.steps.begin - 1, patch.steps.end - 1}, slots};
      Matrix<T> rest = old_h;
      if (patch.steps.begin == lane.span.begin) {
        this->kernels.copy(checkpoints.h(lane.index, lane.span).from(slots.begin), old_h,
                           {slots.size(), width});
        ++before.steps.begin;
        rest = old_h.from(slots.size());
      }
      this->rows.gather(tape.h.track(lane.index, lane.span), before, width, rest);
      this->cut(lane, patch, {0, width}, old_h);
    });
  }

  const BackwardTensors<T>& given;
  const BackwardLayout<T>& work;
  const DeltasLayout<T>* const kept_deltas;
  const Checkpoints<T>& checkpoints;
  const Tape<T>& tape;         ///< In the reserve, or recomputed for the span in hand.
  const StepRows<T>& lower_h;  ///< What the layers above the first read.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
