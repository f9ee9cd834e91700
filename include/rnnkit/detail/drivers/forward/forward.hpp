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
#pragma once

#include "rnnkit/detail/drivers/forward/steps.hpp"
#include "rnnkit/detail/drivers/forward/traffic.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class Forward {
 public:
  Forward(const Job<T>& job, const ForwardArguments<T>& call)
      : job_(job), call_(call), traffic_(job, call), steps_(job, call) {}

  void run(Team& team) const {
    for_each_piece({0, job_.model.layers}, job_.model.layers_in_step(), [&](Range layers) {
      first_to_last({0, job_.rows.steps()}, call_.workspace.spans.steps,
                    [&](Range span) { run_span(team, layers, span); });
    });
  }

  void run_span(Team& team, Range layers, Range span) const {
    for (Index layer = layers.begin; layer < layers.end; ++layer) {
      Sweep<T>::over(job_, team, layer, span, [&](const Sweep<T>& sweep) {
        if (call_.weights.params)
          sweep.phase([&](const Lane& lane, const Slice& slice) { steps_.pack(lane, slice); });
        sweep.by_sequences([&] {
          first_to_last(span, call_.workspace.chunks.steps,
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
      run_stretch(sweep, {chunk, stretch});
    } while (stretch.end < chunk.end);
  }

  void run_stretch(const Sweep<T>& sweep, const Window& window) const {
    const bool in_one_go = job_.partition.whole_rows() && job_.model.stage_count == 1;
    for_each_piece(window.stretch, in_one_go ? window.stretch.size() : 1, [&](Range steps) {
      for (Index stage = 0; stage < job_.model.stage_count; ++stage) {
        sweep.phase([&](const Lane& lane, const Slice& slice) {
          if (steps.begin == window.chunk.begin && stage == 0)
            steps_.sum_inputs(lane, slice, window.chunk);
          steps_.run_stage(lane, slice, window, steps, stage);
        });
      }
    });
    sweep.phase([&](const Lane& lane, const Slice& slice) {
      if (!window.stretch.empty()) traffic_.emit(lane, slice, window);
      if (window.stretch.end == job_.rows.steps()) traffic_.store_state(lane, slice);
    });
  }

  const Job<T>& job_;
  const ForwardArguments<T>& call_;
  const ForwardRows<T> traffic_;
  const ForwardSteps<T> steps_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
