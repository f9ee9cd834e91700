// The backward driver. backward_data leaves out the last line, and backward_weights all the others.
//
//   for each layer, from the last:
//     pack the layer's weights
//     for each chunk of steps, from the last:
//       for each step and stage, from the last:
//         deltas = the cell's backward, from dy and dh
//         dh = deltas w_hh
//       dx = deltas w_ih                        for all the chunk's rows at once,
//       dw += deltas' [x, old h]                while the deltas are in cache
#pragma once

#include "rnnkit/detail/data_grads.hpp"
#include "rnnkit/detail/weight_grads.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class Backward {
 public:
  Backward(const Job<T>& job, const BackwardArguments<T>& arguments)
      : shared_{job, arguments},
        job_(job),
        model_(job.model),
        call_(arguments),
        data_(shared_),
        weights_(shared_),
        lowest_layer_(find_lowest_layer()) {}

  void run(Team& team) const {
    for (Index layer = model_.layers - 1; layer >= lowest_layer_; --layer) {
      const bool data = call_.params != nullptr;
      const bool feeds_below = layer == 0 ? wants(call_.input_grads.dx) : layer > lowest_layer_;
      const Needs needs = {data, data && feeds_below, wants_weights(layer)};
      if (!needs.deltas && !needs.weights) continue;
      for (Index first = 0; first < model_.directions; first += job_.partition.directions()) {
        run_layer(Sweep<T>(job_, team, layer, first), needs);
      }
      if (model_.directions == 2 && needs.dx) {
        team.phase([&](int slice) {
          data_.add_second_dx(layer, {slice, job_.partition.team_size().slices()});
        });
      }
    }
  }

 private:
  /// What has to be computed for one layer.
  struct Needs {
    bool deltas;
    bool dx;
    bool weights;
  };

  void run_layer(const Sweep<T>& sweep, Needs needs) const {
    sweep.phase([&](Lane lane, const Slice& slice) {
      if (needs.dx) data_.pack_input_weights(lane, slice);
      if (needs.deltas) data_.begin(lane, slice);
    });
    // One chunk even with no steps, since kWrite must then write zeros.
    const Chunk all = job_.rows.all();
    const Index chunk_steps = call_.workspace.chunks.steps;
    for (Index index = std::max<Index>(ceil_div(all.steps.end, chunk_steps), 1); index-- > 0;) {
      const Chunk chunk = {all.steps.piece(index * chunk_steps, chunk_steps), all.slots};
      sweep.phase([&](Lane lane, const Slice& slice) {
        if (needs.deltas) data_.gather(lane, slice, chunk);
        if (needs.weights) weights_.pack_operands(lane, slice, chunk);
      });
      if (needs.deltas) sweep.by_sequences([&] { run_steps(sweep, chunk); });
      sweep.phase([&](Lane lane, const Slice& slice) {
        if (needs.dx) data_.find_dx(lane, slice, chunk);
        if (needs.weights) weights_.add(lane, slice, chunk);
      });
    }
    if (needs.deltas) sweep.phase([&](Lane lane, const Slice& slice) { data_.end(lane, slice); });
  }

  /// A stage's product needs all its deltas, but the deltas of the stage before need only a slice's
  /// own part of that product. So a phase ends one stage and begins the one before.
  void run_steps(const Sweep<T>& sweep, const Chunk& chunk) const {
    const Index stages = model_.stage_count;
    const Range turns = {chunk.steps.begin * stages, chunk.steps.end * stages};
    for (Index turn = turns.end; turn >= turns.begin; --turn) {
      sweep.phase([&](Lane lane, const Slice& slice) {
        if (turn < turns.end) data_.carry_back(lane, slice, chunk, turn / stages, turn % stages);
        if (turn > turns.begin)
          data_.find_deltas(lane, slice, chunk, (turn - 1) / stages, (turn - 1) % stages);
      });
    }
  }

  bool wants_weights(Index layer) const {
    for (Index direction = 0; direction < model_.directions; ++direction) {
      const LayerGrads<T> grads = tensors_of(model_, call_.param_grads, layer, direction);
      for (const Param param : kParams) {
        if (wants(tensor(grads, param))) return true;
      }
    }
    return false;
  }

  /// Nothing is asked of the layers below it.
  Index find_lowest_layer() const {
    const InputGrads<T>& grads = call_.input_grads;
    if (call_.deltas || wants(grads.dx) || wants(grads.dhx) ||
        (model_.cell.has_c && wants(grads.dcx)))
      return 0;
    Index layer = 0;
    while (layer < model_.layers && !wants_weights(layer)) ++layer;
    return layer;
  }

  const BackwardJob<T> shared_;
  const Job<T>& job_;
  const Model& model_;
  const BackwardArguments<T>& call_;
  const DataGrads<T> data_;
  const WeightGrads<T> weights_;
  const Index lowest_layer_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
