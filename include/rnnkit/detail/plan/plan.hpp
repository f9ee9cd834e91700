// Everything about a call that does not depend on its tensors and buffers. A plan is a value, and
// allocates nothing. It borrows the config, what the batch points to and the executor.
#pragma once

#include "rnnkit/detail/plan/kernels.hpp"
#include "rnnkit/detail/plan/memory_layout.hpp"
#include "rnnkit/detail/plan/partition.hpp"
#include "rnnkit/detail/util/float_mode.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct Plan {
  /// For arguments that check_call() accepts.
  Plan(const Config& config, const Batch& valid_batch, Pass valid_pass, const Runtime& runtime,
       Precision precision)
      : model(config, precision, kLine<T>),
        batch(valid_batch),
        pass(valid_pass),
        partition(runtime.executor ? Partitioner<T>(model, batch, pass, runtime).choose()
                                   : Partition{}),
        layout(model, batch, pass, partition.layers > 1),
        is_unpacked(leaves_weights_unpacked(config, batch, pass, precision)),
        executor(runtime.executor),
        kernels(kernels_for<T>(runtime.isa)),
        gemm(kernels->gemm(precision, is_integer(precision) && kernels->has_vnni())),
        full_gemm(precision == Precision::kFull ? gemm : kernels->gemm(Precision::kFull, false)),
        is_general(is_general_cell(config)),
        stages(model.is_custom() ? nullptr : kernels->cell(config, is_general)),
        fused(is_small_and_plain() ? kernels->fused(config) : nullptr),
        interpreter(model.is_custom() ? config.custom_cell->parts<T>().interpreter_for(runtime.isa)
                                      : nullptr) {
    if (!is_general) return;
    const KernelFloatMode mode;  // The options are rounded to T.
    for (Index direction = 0; direction < model.directions; ++direction)
      options[direction] = cell_options<T>(config, direction);
  }

  /// The GEMM for everything that a product does, forward and backward.
  const Gemm<T>& gemm_for(const Product& product) const {
    return model.precision_of(product) == Precision::kFull ? *full_gemm : *gemm;
  }

  /// Whether a fused step is best with its input product, which hides in the step's latency if its
  /// weights stay in L1. Larger ones are better read once for a chunk.
  bool fuses_input(Index layer) const {
    constexpr Index kNearWeights = (16 << 10) / Index{sizeof(T)};
    const Product& input = model.cell(layer).inputs[0];
    return can_fuse_input(layer) && input.rows() * input.k <= kNearWeights;
  }
  bool can_fuse_input(Index layer) const {
    const Product& input = model.cell(layer).inputs[0];
    return fused && input.weights != kNone && input.k <= kMaxTerms &&
           model.precision_of(input) == Precision::kFull;
  }

  Model model;
  Batch batch;
  Pass pass;
  Partition partition;
  MemoryLayout<T> layout;
  bool is_unpacked;
  Executor* executor;
  const Kernels<T>* kernels;
  const Gemm<T>* gemm;
  const Gemm<T>* full_gemm;  ///< For what is too small for the other.
  bool is_general;
  const StageKernels<T>* stages;  ///< Of a built-in cell.
  FusedKernel<T> fused;           ///< For steps at which one sequence is live. May be null.
  Interpreter<T> interpreter;     ///< For a custom cell.
  CellOptions<T> options[2];      ///< Of each direction of a general cell.

 private:
  /// A larger step is bound by reading its weights, and gains nothing from being fused.
  static constexpr Index kMaxFusedUnits = 96;

  bool is_small_and_plain() const {
    return stages && !is_general && !is_training(pass) && !is_unpacked &&
           model.cell().stages.size() == 1 && model.h_width() <= kMaxFusedUnits &&
           model.precision_of(model.cell().stages[0]) == Precision::kFull;
  }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
