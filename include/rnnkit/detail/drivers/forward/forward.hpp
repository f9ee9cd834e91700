// The forward driver, for inference and training alike.
//
//   for each span of steps, for each layer:
//     save the state, or resume from a saved one
//     pack the layer's weights, unless they are prepacked
//     for each chunk of the span:
//       input sums = x w_ih + b_ih, for all the chunk's rows at once
//       for each stretch of the chunk, in which no sequence ends or is reset:
//         for each step, for each stage, for each group of units:
//           stage sums = h w_hh + b_hh
//           apply the cell, while those sums are in L1
//         write out the stretch's h
//
// Bidirectional layers take all their spans one layer at a time.
#pragma once

#include "rnnkit/detail/drivers/forward/arithmetic.hpp"
#include "rnnkit/detail/drivers/forward/traffic.hpp"
#include "rnnkit/detail/drivers/sweep.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class Forward {
 public:
  Forward(const Job<T>& job, const ForwardArguments<T>& given)
      : job_(job), given_(given), traffic_(job, given), arithmetic_(job, given) {}

  void run(Team& team) const {
    for_each_piece({0, job_.model.layers}, job_.model.layers_in_step(), [&](Range layers) {
      first_to_last({0, job_.rows.steps()}, given_.workspace.spans.steps,
                    [&](Range span) { run_span(team, layers, span); });
    });
  }

  void run_span(Team& team, Range layers, Range span) const {
    for (Index layer = layers.begin; layer < layers.end; ++layer) {
      Sweep<T>::over(job_, team, layer, span, [&](const Sweep<T>& sweep) {
        if (given_.weights.params)
          sweep.phase([&](const Lane& lane, const Slice& slice) { arithmetic_.pack(lane, slice); });
        sweep.by_sequences([&] {
          first_to_last(span, given_.workspace.chunks.steps,
                        [&](Range chunk) { run_chunk(sweep, chunk); });
        });
      });
    }
  }

 private:
  void run_chunk(const Sweep<T>& sweep, Range chunk) const {
    sweep.phase([&](const Lane& lane, const Slice& slice) {
      if (chunk.begin == lane.span.begin) traffic_.begin_span(lane, slice);
      traffic_.gather(lane, slice, chunk);
    });
    Range stretch = {chunk.begin, chunk.begin};
    do {
      stretch = job_.rows.stretch(stretch.end, chunk.end);
      run_stretch(sweep, chunk, stretch);
    } while (stretch.end < chunk.end);
  }

  void run_stretch(const Sweep<T>& sweep, Range chunk, Range stretch) const {
    // A slice that waits for no other takes all the steps in one go.
    const bool in_one_go = job_.partition.whole_rows() && !job_.model.has_inner();
    for_each_piece(stretch, in_one_go ? stretch.size() : 1, [&](Range steps) {
      for (Index stage = 0; stage < job_.model.stage_count; ++stage) {
        sweep.phase([&](const Lane& lane, const Slice& slice) {
          if (steps.begin == chunk.begin && stage == 0) arithmetic_.sum_inputs(lane, slice, chunk);
          arithmetic_.run_stage(lane, slice, {chunk, stretch, steps}, job_.model.stages[stage]);
        });
      }
    });
    sweep.phase([&](const Lane& lane, const Slice& slice) {
      if (!stretch.empty()) traffic_.emit(lane, slice, chunk, stretch);
      if (stretch.end == job_.rows.steps()) traffic_.store_state(lane, slice);
    });
  }

  const Job<T>& job_;
  const ForwardArguments<T>& given_;
  const ForwardTraffic<T> traffic_;
  const ForwardArithmetic<T> arithmetic_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
