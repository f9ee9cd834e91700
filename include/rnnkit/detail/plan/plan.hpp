// Everything about a call that does not depend on its tensors and buffers. A plan is a value, and
// allocates nothing. It borrows the config, what the batch points to and the executor.
#pragma once

#include "rnnkit/detail/plan/kernels.hpp"
#include "rnnkit/detail/plan/memory_layout.hpp"
#include "rnnkit/detail/plan/partition.hpp"
#include "rnnkit/detail/util/float_mode.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// What a plan is made from.
template <class T>
struct Call {
  KernelSource<T> source;
  const Config& config;
  const Batch& batch;
  Pass pass;
  const Runtime& runtime;
  Precision precision = config.precision;
  bool has_fast_activations = false;
};

template <class T>
struct Plan {
  /// For a call that check_call() accepts.
  explicit Plan(const Call<T>& call)
      : model(call.config, call.precision, kLine<T>, saves_steps(call.batch, call.pass)),
        batch(call.batch),
        pass(call.pass),
        partition(call.runtime.executor ? Partitioner<T>(model, batch, pass, call.runtime).choose()
                                        : Partition{}),
        layout(model, batch, pass, partition.layers > 1),
        executor(call.runtime.executor),
        has_options(detail::has_options(call.config)) {
    const Isa isa = isa_for(call);
    const bool is_unpacked = leaves_weights_unpacked(call.config, batch, pass, call.precision);
    // An integer product's own error is over ten times that of the fast activations.
    const bool is_fast =
        call.has_fast_activations ||
        (!model.is_custom() && model.packing_of(model.cell().stages[0]).is_integer());
    call.source.choose({call.config, call.precision, isa, cpu_features(), has_options, is_fast,
                        !is_unpacked && is_small(), is_unpacked},
                       clear(kernels));
    constexpr Index kManyRows = 16;
    if (!kernels.for_chunks || most_rows(batch) < kManyRows) kernels.for_chunks = kernels.for_steps;
    if (batch.batch_size >= kManyRows * partition.sequences) kernels.for_steps = kernels.for_chunks;
    if (model.is_custom()) call.config.custom_cell->get_kernels(isa, kernels.cell);
    for (Index direction = 0; has_options && direction < model.directions; ++direction) {
      const KernelFloatMode mode;  // The options are rounded to T.
      options[direction] = cell_options<T>(call.config, direction);
    }
  }

  /// The Gemm that multiplies by a stage's weights, forward and backward.
  RNNKIT_INLINE const Gemm<T>& gemm_for(const Stage& stage) const {
    if (stage.weights == kNone) return *kernels.identity;
    if (kernels.unpacked) return *kernels.unpacked;
    if (model.precision_of(stage) == Precision::kFull) return *kernels.full;
    return stage.is_input ? *kernels.for_chunks : *kernels.for_steps;
  }
  /// The Gemm that finds the gradient of those weights, for which it packs both operands.
  RNNKIT_INLINE const Gemm<T>& packing_gemm_for(const Stage& stage) const {
    return model.precision_of(stage) == Precision::kFull ? *kernels.full : *kernels.for_chunks;
  }

  /// Whether a fused step is best with its input product, which hides in the step's latency if its
  /// weights stay in L1. Larger ones are better read once for a chunk.
  bool fuses_input(Index layer) const {
    constexpr Index kNearWeights = (16 << 10) / Index{sizeof(T)};
    const Stage& input = model.cell(layer).inputs[0];
    return can_fuse_input(layer) && input.rows() * input.k <= kNearWeights;
  }
  bool can_fuse_input(Index layer) const {
    const Stage& input = model.cell(layer).inputs[0];
    return kernels.cell.fused && input.weights != kNone && input.k <= kMaxTerms &&
           model.precision_of(input) == Precision::kFull;
  }

  Model model;
  Batch batch;
  Pass pass;
  Partition partition;
  MemoryLayout<T> layout;
  Executor* executor;
  Kernels<T> kernels;
  bool has_options;
  CellOptions<T> options[2];  ///< Of each direction, if the cell has any.

 private:
  /// One sequence of half a line of units is bound by latency, and AVX2's is a tenth less than
  /// AVX-512's, for the same bits.
  Isa isa_for(const Call<T>& call) const {
    const Isa isa = resolved_isa(call.runtime.isa, call.source.set);
    const bool is_tiny = batch.batch_size == 1 && call.config.hidden_size <= kLine<T> / 2 &&
                         call.config.input_size <= kLine<T> && !model.is_custom() &&
                         call.runtime.isa == Isa::kBest;
    return is_tiny && isa == Isa::kAvx512 && has(call.source.set, Isa::kAvx2) ? Isa::kAvx2 : isa;
  }

  /// Whether a step gains from being fused. A larger one is bound by reading its weights.
  bool is_small() const {
    constexpr Index kMaxFusedUnits = 96;
    return model.cell().stages.size() == 1 && model.h_width() <= kMaxFusedUnits &&
           model.precision_of(model.cell().stages[0]) == Precision::kFull;
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
