// A few sequences through a stack of fused kernels, with every argument worked out beforehand. For
// a small model, the forward driver's gathering and scattering would take longer than a step.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "rnnkit/detail/exec/pack.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class FusedLayers {
 public:
  /// To prepacked weights, a workspace for many steps, and a row of states for each layer and
  /// sequence. It stays unbound if that is no use.
  void bind(const Tensors<T>& tensors, Matrix<T> states) {
    const Plan<T>& plan = tensors.plan;
    const Index sequences = plan.batch.batch_size;
    if (!plan.can_fuse_input(0) || sequences > kFewRows) return;
    kernel_ = plan.fused;
    layers_ = plan.model.layers;
    const bool is_always_best = sequences == 1 && plan.partition.tasks == 1 &&
                                plan.fuses_input(0) && plan.fuses_input(layers_ - 1);
    most_steps_ = is_always_best ? INT64_MAX : kFewRows / sequences;

    // Two layers at a time share the room for a chunk's outputs.
    const Matrix<T> outputs = tensors.matrix(plan.layout.forward.h, 0);
    for (Index sequence = 0; sequence < sequences; ++sequence) {
      for (Index layer = 0; layer < layers_; ++layer) {
        FusedArgs<T> args =
            fused_args(tensors, {layer, 0, layer, {}}, states.row(layer * sequences + sequence));
        args.x =
            layer == 0 ? Matrix<T>{nullptr, sequences * args.input_width} : calls_.back().output;
        args.output = outputs.from(layer % 2 * kBlockSteps);
        args.y.stride = sequences * args.units;
        calls_.push_back(args);
      }
    }
  }

  /// For more than this, the forward driver is faster.
  Index most_steps() const { return most_steps_; }

  /// x and y are time-major. y may be null.
  RNNKIT_INLINE void run(const T* x, T* y, Index steps) {
    const KernelFloatMode mode;
    for (FusedArgs<T>* bottom = calls_.data(); bottom != calls_.data() + calls_.size();
         bottom += layers_) {
      FusedArgs<T>* const top = bottom + layers_ - 1;
      for (Index first = 0; first < steps; first += kBlockSteps) {
        bottom->x.data = x + first * bottom->x.stride;
        top->y.data = y ? y + first * top->y.stride : nullptr;
        for (FusedArgs<T>* layer = bottom; layer <= top; ++layer) {
          layer->steps = std::min(steps - first, kBlockSteps);
          kernel_(*layer);
        }
      }
      x += bottom->input_width;
      if (y) y += top->units;
    }
  }

 private:
  static constexpr Index kBlockSteps = 16;
  /// Up to this many, taking each row alone costs less than the forward driver does.
  static constexpr Index kFewRows = 4;

  Index most_steps_ = 0;
  Index layers_ = 0;
  FusedKernel<T> kernel_ = nullptr;
  std::vector<FusedArgs<T>> calls_;  ///< By sequence, then by layer.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
