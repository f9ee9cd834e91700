// The backward driver. backward_data leaves out the last line, and backward_weights all the others.
//
//   for each span of steps, from the last:
//     with checkpoints, run the forward driver over it again
//     for each layer, from the last:
//       pack the layer's weights
//       for each chunk of the span, from the last:
//         for each step and stage, from the last:
//           deltas = the cell's backward, from dy and dh
//           dh = deltas w_hh
//         dx = deltas w_ih                        for all the chunk's rows at once,
//         dw += deltas' [x, old h]                while the deltas are in cache
//
// Bidirectional layers take all their spans one layer at a time.
#pragma once

#include <algorithm>

#include "rnnkit/detail/drivers/backward/data_grads.hpp"
#include "rnnkit/detail/drivers/backward/weight_grads.hpp"
#include "rnnkit/detail/drivers/forward/forward.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class Backward {
 public:
  explicit Backward(const BackwardJob<T>& job)
      : job_(job), data_(job), weights_(job), lowest_layer_(find_lowest_layer()) {}

  void run(Team& team) const {
    last_to_first({0, job_.model.layers}, job_.model.layers_in_step(), [&](Range layers) {
      if (layers.end <= lowest_layer_) return;
      last_to_first(job_.rows.all().steps, job_.work.spans.steps, [&](Range span) {
        if (job_.recomputes()) recompute(team, layers, span);
        for (Index layer = layers.end - 1; layer >= std::max(layers.begin, lowest_layer_);
             --layer) {
          run_layer(team, layer, span);
        }
      });
      if (job_.model.directions == 2 && needs_of(layers.begin).dx) {
        const Index slices = job_.partition.team_size().slices();
        team.phase([&](int slice) { data_.add_second_dx(layers.begin, {slice, slices}); });
      }
    });
  }

 private:
  /// What has to be computed for one layer.
  struct Needs {
    bool deltas;
    bool dx;
    bool weights;
  };

  /// Fills the tape.
  void recompute(Team& team, Range layers, Range span) const {
    const Inputs<T> inputs = {job_.given.x};
    const Outputs<T> no_outputs = {};
    Recording<T> recording;
    recording.tape = &job_.tape;
    recording.resume_from = &job_.checkpoints;
    const ForwardArguments<T> again = {{job_.given.params}, inputs,    no_outputs,
                                       job_.lower_h,        recording, *job_.work.forward};
    Forward<T>(job_, again).run_span(team, layers, span);
  }

  void run_layer(Team& team, Index layer, Range span) const {
    const Needs needs = needs_of(layer);
    if (!needs.deltas && !needs.weights) return;
    Sweep<T>::over(job_, team, layer, span, [&](const Sweep<T>& sweep) {
      sweep.phase([&](const Lane& lane, const Slice& slice) {
        if (needs.dx) data_.pack_input_weights(lane, slice);
        if (needs.deltas) data_.pack_stage_weights(lane, slice);
        if (needs.deltas && span.end == job_.rows.steps()) data_.load_state(lane, slice);
      });
      last_to_first(span, job_.work.chunks.steps, [&](Range steps) {
        run_chunk(sweep, {steps, job_.rows.all().slots}, needs);
      });
      if (!needs.deltas || span.begin > 0) return;
      sweep.phase([&](const Lane& lane, const Slice& slice) { data_.store_state(lane, slice); });
    });
  }

  void run_chunk(const Sweep<T>& sweep, const Chunk& chunk, Needs needs) const {
    sweep.phase([&](const Lane& lane, const Slice& slice) {
      if (needs.deltas) data_.gather_dy(lane, slice, chunk);
      if (needs.weights || job_.model.cell.has_bypass()) job_.gather_old_h(lane, slice, chunk);
      if (needs.weights) weights_.pack_operands(lane, slice, chunk);
    });
    if (needs.deltas) sweep.by_sequences([&] { run_steps(sweep, chunk); });
    sweep.phase([&](const Lane& lane, const Slice& slice) {
      if (needs.dx) data_.find_dx(lane, slice, chunk);
      if (needs.weights) weights_.add(lane, slice, chunk);
    });
  }

  /// A stage's product needs all its deltas, but the deltas of the stage before need only a slice's
  /// own part of that product. So a phase ends one stage and begins the one before.
  void run_steps(const Sweep<T>& sweep, const Chunk& chunk) const {
    const Index stages = job_.model.stage_count;
    const Range turns = {chunk.steps.begin * stages, chunk.steps.end * stages};
    const auto turn_at = [&](Index index) {
      return Turn{chunk, index / stages, job_.model.stages[index % stages]};
    };
    for (Index index = turns.end; index >= turns.begin; --index) {
      sweep.phase([&](const Lane& lane, const Slice& slice) {
        if (index < turns.end) data_.carry_back(lane, slice, turn_at(index));
        if (index > turns.begin) data_.find_deltas(lane, slice, turn_at(index - 1));
      });
    }
  }

  Needs needs_of(Index layer) const {
    const bool deltas = job_.finds_deltas();
    const bool feeds_below = layer == 0 ? wants(job_.given.input_grads.dx) : layer > lowest_layer_;
    return {deltas, deltas && feeds_below, wants_weights(layer)};
  }

  bool wants_weights(Index layer) const {
    for (Index direction = 0; direction < job_.model.directions; ++direction) {
      const LayerGrads<T> grads = tensors_of(job_.model, job_.given.param_grads, layer, direction);
      for (const Param param : kParams) {
        if (wants(tensor(grads, param))) return true;
      }
    }
    return false;
  }

  /// Nothing is asked of the layers below it.
  Index find_lowest_layer() const {
    const InputGrads<T>& grads = job_.given.input_grads;
    if (job_.kept_deltas || wants(grads.dx) || wants(grads.dhx) ||
        (job_.model.cell.has_c() && wants(grads.dcx)))
      return 0;
    Index layer = 0;
    while (layer < job_.model.layers && !wants_weights(layer)) ++layer;
    return layer;
  }

  const BackwardJob<T>& job_;
  const DataGrads<T> data_;
  const WeightGrads<T> weights_;
  const Index lowest_layer_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
