// A few sequences through a stack of fused kernels, with every argument worked out beforehand. For
// a small model, the forward driver's gathering and scattering would take longer than a step.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "rnnkit/detail/exec/weights.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class FusedLayers {
 public:
  /// Points the kernels at prepacked weights, a workspace for many steps, and a row of states for
  /// each layer and sequence. Where that would be no use, most_steps() stays 0.
  void bind(const Tensors<T>& tensors, Matrix<T> states) {
    const Plan<T>& plan = tensors.plan;
    const Index sequences = plan.batch.batch_size;
    if (!plan.can_fuse_input(0) || sequences > kFewRows) return;
    kernel_ = plan.kernels.cell.fused;
    layers_ = plan.model.layers;
    const bool is_always_best = sequences == 1 && plan.partition.tasks == 1 &&
                                plan.fuses_input(0) && plan.fuses_input(layers_ - 1);
    most_steps_ = is_always_best ? INT64_MAX : kFewRows / sequences;
    overlaps_ = plan.layout.bytes(kPrepacked) <= kOverlapBytes;

    // Two layers at a time share the rows of a chunk's outputs.
    const Matrix<T> outputs = tensors.matrix(plan.layout.forward.h, 0);
    for (Index sequence = 0; sequence < sequences; ++sequence) {
      for (Index layer = 0; layer < layers_; ++layer) {
        const LayerDirection at = {layer, 0, layer, kNoSegment};
        StageArgs<T>& args = calls_.emplace_back(tensors.stage_args(at));
        const Weights<T> input =
            weights_of(tensors, at, args.cell->inputs[0], packed_weights(tensors, at));
        args.units = {0, plan.model.h_width()};
        args.fused = {0, input.begin(), input.end(), {nullptr, sequences * args.units.end}, 0};
        args.spaces[Space::kOldH] = args.spaces[Space::kStates] =
            states.from(layer * sequences + sequence);
        args.spaces[Space::kH] = outputs.from(layer % 2 * kBlockSteps);
        args.spaces[Space::kX] = layer == 0 ? Matrix<T>{nullptr, sequences * args.cell->x_width}
                                            : outputs.from((layer - 1) % 2 * kBlockSteps);
      }
    }
  }

  /// For more steps than this, the forward driver is faster.
  Index most_steps() const { return most_steps_; }

  /// x and y are time-major. y may be null, and so may x if there are no steps.
  RNNKIT_INLINE void run(const T* x, T* y, Index steps) {
    if (steps == 0) return;
    const KernelFloatMode mode;
    StageArgs<T>* const end = calls_.data() + calls_.size();
    for (StageArgs<T>* bottom = calls_.data(); bottom != end; bottom += layers_) {
      StageArgs<T>* const top = bottom + layers_ - 1;
      Matrix<T>& input = bottom->spaces[Space::kX];
      Matrix<T>& output = top->fused.y;
      for (Index first = 0; first < steps; first += kBlockSteps) {
        input.data = const_cast<T*>(x) + first * input.stride;  // No function writes it.
        output.data = y ? y + first * output.stride : nullptr;
        bottom->fused.layers_above = overlaps_ && steps > 1 ? layers_ - 1 : 0;
        for (StageArgs<T>* layer = bottom; layer <= top - bottom->fused.layers_above; ++layer) {
          layer->fused.steps = std::min(steps - first, kBlockSteps);
          kernel_(*layer);
        }
      }
      x += bottom->cell->x_width;
      if (y) y += top->units.end;
    }
  }

 private:
  static constexpr Index kBlockSteps = 32;
  /// Up to this many rows, taking each row alone costs less than the forward driver does.
  static constexpr Index kFewRows = 4;
  /// Layers overlap if all their weights stay in L1. Otherwise each takes a whole block in turn.
  static constexpr Index kOverlapBytes = 28 << 10;

  bool overlaps_ = false;
  Index most_steps_ = 0;
  Index layers_ = 0;
  StageKernel<T> kernel_ = nullptr;
  std::vector<StageArgs<T>> calls_;  ///< By sequence, then by layer.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
