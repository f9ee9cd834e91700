// One layer direction's parameters: packing them for either pass, and finding them again.
#pragma once

#include "rnnkit/detail/exec/team.hpp"
#include "rnnkit/detail/exec/tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A stage's rows of its weights or its bias, in the caller's parameters. Null if it has none.
template <class T>
RNNKIT_NOINLINE const T* rows_of(const Tensors<T>& tensors, const LayerDirection& at,
                                 const Stage& stage, Index param) {
  const Index columns = param == stage.weights ? stage.k : 1;
  return Matrix<const T>{tensors.param(at, param), columns}.from(stage.first_row).data;
}

/// Copies the cell's vectors, one after another.
template <class T>
void pack_vectors(const Tensors<T>& tensors, const LayerDirection& at) {
  const CellSpec& cell = tensors.plan.model.cell(at.layer);
  Matrix<T> to = tensors.matrix(tensors.plan.layout.vectors, at.index);
  for (Index number = 0; to.data && number < cell.params.size(); ++number) {
    if (cell.params[number].kind != ParamKind::kVector) continue;
    tensors.plan.kernels.copy({tensors.param(at, number), 0}, to, {1, cell.params[number].rows});
    to = to.from(0, cell.params[number].rows);
  }
}

// ---- Forward -----------------------------------------------------------------------------------

/// Where the first stage's packed weights start. Each later stage's start at the end() of the last.
template <class T>
RNNKIT_INLINE T* packed_weights(const Tensors<T>& tensors, const LayerDirection& at) {
  const auto& weights = tensors.plan.layout.forward.weights;
  // matrix() wraps the index round, so the top layer has the first places in weights[1].
  return tensors.matrix(weights[at.layer > 0 && weights[1].count > 0], at.index).data;
}

template <class T>
RNNKIT_INLINE Weights<T> weights_of(const Tensors<T>& tensors, const LayerDirection& at,
                                    const Stage& stage, T* packed) {
  Weights<T> weights(stage, tensors.plan.gemm_for(stage), packed);
  if (&weights.gemm() == tensors.plan.kernels.unpacked) {
    weights.leave_unpacked(rows_of(tensors, at, stage, stage.weights),
                           rows_of(tensors, at, stage, stage.bias));
  }
  return weights;
}

/// Finds the factors for a slice of the blocks of an input product's features.
template <class T>
void balance_features(const Stage& input, const T* values, const Weights<T>& weights, Slice slice) {
  const Index size = weights.gemm().packing.block_values();
  const Range own = slice.of(input.k, size);
  for (Index first = own.begin; first < own.end; first += size) {
    weights.gemm().balance_features({{values + first, input.k},
                                     {input.rows(), own.block(first, size).size()},
                                     input.unused_rows},
                                    weights.operand_factors() + first,
                                    weights.weight_factors() + first);
  }
}

template <class T>
void pack_forward(Team& team, const Tensors<T>& tensors, const LayerDirection& at) {
  const Plan<T>& plan = tensors.plan;
  const CellSpec& cell = plan.model.cell(at.layer);
  if (plan.kernels.for_steps && plan.kernels.for_steps->balance_features) {
    for (const Slice slice : team.phase()) {
      T* packed = packed_weights(tensors, at);
      for (const Stage& input : cell.inputs) {
        const Weights<T> weights(input, plan.gemm_for(input), packed);
        if (weights.operand_factors())
          balance_features(input, rows_of(tensors, at, input, input.weights), weights, slice);
        packed = weights.end();
      }
    }
  }
  for (const Slice slice : team.phase()) {
    T* packed = packed_weights(tensors, at);
    for (Index index = 0; index < cell.stage_count(); ++index) {
      const Stage& stage = cell.stage(index);
      const Weights<T> weights(stage, plan.gemm_for(stage), packed);
      packed = weights.end();
      if (&weights.gemm() == plan.kernels.unpacked) continue;
      weights.pack(rows_of(tensors, at, stage, stage.weights),
                   rows_of(tensors, at, stage, stage.bias), slice.of(stage.units, kLine<T>),
                   plan.kernels.copy);
    }
    if (slice.index == 0) pack_vectors(tensors, at);
  }
}

/// The driver of prepack.
template <class T>
struct Prepack {
  void run(Team& team) const {
    const Index directions = tensors.plan.model.directions;
    for (Index index = 0; index < tensors.plan.model.layer_directions(); ++index)
      pack_forward(team, tensors, {index / directions, index % directions, index, kNoSegment});
  }

  const Tensors<T>& tensors;
};

// ---- Backward ----------------------------------------------------------------------------------

/// The panels that multiply a stage's gate gradients, from that of `column` on.
template <class T>
RNNKIT_INLINE Matrix<T> backward_panels(const Tensors<T>& tensors, const LayerDirection& at,
                                        const Stage& stage, Index column) {
  T* const all = tensors.matrix(tensors.plan.layout.backward.weights, at.index).data;
  return tensors.plan.gemm_for(stage).panels(all + stage.weights_before, stage.rows(), column);
}

/// Packs a slice of the columns of every stage's weights.
template <class T>
void pack_backward(const Tensors<T>& tensors, const LayerDirection& at, bool finds_dx,
                   Slice slice) {
  const CellSpec& cell = tensors.plan.model.cell(at.layer);
  for (Index index = 0; index < cell.stage_count(); ++index) {
    const Stage& stage = cell.stage(index);
    const auto pack_rhs = tensors.plan.gemm_for(stage).backward.pack_rhs;
    const Range columns = slice.of(stage.k, kLine<T>);
    if (!pack_rhs || columns.empty() || (stage.is_only_for_dx && !finds_dx)) continue;
    // Unused rows may hold anything, and NaN times a zero gradient is not zero.
    pack_rhs({{rows_of(tensors, at, stage, stage.weights) + columns.begin, stage.k},
              {stage.rows(), columns.size()},
              stage.unused_rows},
             backward_panels(tensors, at, stage, columns.begin));
  }
  if (slice.index == 0) pack_vectors(tensors, at);
}

/// d_operand = grads * weights in some columns, or += if the stage says so. `grads` are packed.
template <class T>
RNNKIT_INLINE void multiply_backward(const Tensors<T>& tensors, const LayerDirection& at,
                                     const Stage& stage, Index rows, Matrix<const T> grads,
                                     Range columns, Matrix<T> d_operand) {
  const Gemm<T>& gemm = tensors.plan.gemm_for(stage);
  const Matrix<const T> rhs =
      gemm.packing.has_panels
          ? backward_panels(tensors, at, stage, columns.begin)
          : Matrix<const T>{rows_of(tensors, at, stage, stage.weights), stage.k};
  const Matrix<T> result = d_operand.from(0, columns.begin);
  gemm.backward.run({rows, whole_lines<T>(columns.size()), stage.rows(), grads, rhs,
                     stage.adds_to_d_operand ? result : Matrix<T>{}, result, &stage, columns});
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
