// Packing one layer direction's parameters, for the forward pass and for the backward pass.
#pragma once

#include "rnnkit/detail/exec/team.hpp"
#include "rnnkit/detail/exec/tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The packed weights of a layer direction's first stage, which those of the others follow.
template <class T>
RNNKIT_INLINE T* forward_weights(const Tensors<T>& tensors, const LayerDirection& at) {
  return tensors.matrix(tensors.plan.layout.forward.weights[at.layer > 0], at.index).data;
}

template <class T>
RNNKIT_INLINE PackedWeights<T> input_weights(const Tensors<T>& tensors, const LayerDirection& at) {
  const Product& product = tensors.plan.model.cell(at.layer).inputs[0];
  return {product, tensors.plan.gemm_for(product), forward_weights(tensors, at)};
}

/// Those that are the same at every step.
template <class T>
RNNKIT_INLINE FusedArgs<T> fused_args(const Tensors<T>& tensors, const LayerDirection& at,
                                      T* states) {
  FusedArgs<T> args{};
  args.units = tensors.plan.model.h_width();
  args.input_width = tensors.plan.model.input_width(at.layer);
  args.input_weights = input_weights(tensors, at).data();
  args.weights = input_weights(tensors, at).end();
  args.old_h = args.states = states;
  return args;
}

/// Copies the cell's vectors, one after another.
template <class T>
void pack_vectors(const Tensors<T>& tensors, const LayerDirection& at) {
  const CellSpec& cell = tensors.plan.model.cell(at.layer);
  Matrix<T> to = tensors.matrix(tensors.plan.layout.vectors, at.index);
  for (Index number = 0; to.data && number < cell.params.size(); ++number) {
    if (cell.params[number].kind != ParamKind::kVector) continue;
    tensors.plan.kernels->copy({tensors.param(at, number), 0}, to, {1, cell.params[number].rows});
    to = to.from(0, cell.params[number].rows);
  }
}

/// A product's weights or bias in the caller's parameters. Null if it has none.
template <class T>
const T* rows_of(const Tensors<T>& tensors, const LayerDirection& at, const Product& product,
                 Index param) {
  const Index columns = param == product.weights ? product.k : 1;
  return Matrix<const T>{tensors.param(at, param), columns}.from(product.first_row).data;
}

/// Finds the factors for a slice of the blocks of an input product's features.
template <class T>
void balance_features(const Tensors<T>& tensors, const LayerDirection& at, const Product& input,
                      const PackedWeights<T>& packed, Slice slice) {
  const Matrix<const T> weights = {rows_of(tensors, at, input, input.weights), input.k};
  const Range unused = tensors.plan.model.cell(at.layer).params[input.weights].unused_rows;
  const Index size = block_values(tensors.plan.model.precision);
  const Range own = slice.of(input.k, size);
  for (Index first = own.begin; first < own.end; first += size) {
    tensors.plan.kernels->balance_features(
        {weights.from(0, first), {input.rows(), own.block(first, size).size()}, unused},
        packed.operand_factors() + first, packed.weight_factors() + first);
  }
}

template <class T>
void pack_forward(Team& team, const Tensors<T>& tensors, const LayerDirection& at) {
  const Plan<T>& plan = tensors.plan;
  const CellSpec& cell = plan.model.cell(at.layer);
  if (is_integer(plan.model.precision)) {
    for (const Slice slice : team.phase()) {
      T* next = forward_weights(tensors, at);
      for (const Product& input : cell.inputs) {
        const PackedWeights<T> packed(input, plan.gemm_for(input), next);
        if (packed.operand_factors()) balance_features(tensors, at, input, packed, slice);
        next = packed.end();
      }
    }
  }
  for (const Slice slice : team.phase()) {
    T* next = forward_weights(tensors, at);
    for (Index index = 0; index < cell.stage_count(); ++index) {
      const Product& product = cell.stage(index);
      const PackedWeights<T> packed(product, plan.gemm_for(product), next);
      next = packed.end();
      if (plan.is_unpacked && product.weights != kNone) continue;
      packed.pack(rows_of(tensors, at, product, product.weights),
                  rows_of(tensors, at, product, product.bias), slice.of(product.units, kLine<T>),
                  plan.kernels->copy);
    }
    if (slice.index == 0) pack_vectors(tensors, at);
  }
}

/// Some columns of a product's weights, as the rhs of its gate gradients.
template <class T>
Unpacked<T> backward_weights_of(const Tensors<T>& tensors, const LayerDirection& at,
                                const Product& product, Range columns) {
  // Unused rows may hold anything, and NaN times a zero gradient is not zero.
  const Range unused = tensors.plan.model.cell(at.layer).params[product.weights].unused_rows;
  const Range zero_rows = Range{unused.begin - product.first_row, unused.end - product.first_row} &
                          Range{0, product.rows()};
  return {{rows_of(tensors, at, product, product.weights) + columns.begin, product.k},
          {product.rows(), columns.size()},
          zero_rows.empty() ? Range{} : zero_rows};
}

/// Those columns packed, from `column` on.
template <class T>
RNNKIT_INLINE Matrix<T> backward_panels(const Tensors<T>& tensors, const LayerDirection& at,
                                        const Product& product, Index column) {
  T* const all = tensors.matrix(tensors.plan.layout.backward.weights, at.index).data;
  return tensors.plan.gemm_for(product).panels(all + product.weights_before, product.rows(),
                                               column);
}

/// Packs a slice of every product's columns.
template <class T>
void pack_backward(const Tensors<T>& tensors, const LayerDirection& at, bool finds_dx,
                   Slice slice) {
  const CellSpec& cell = tensors.plan.model.cell(at.layer);
  for (Index index = 0; index < cell.stage_count() && !tensors.plan.is_unpacked; ++index) {
    const Product& product = cell.stage(index);
    const Range columns = slice.of(product.k, kLine<T>);
    if (product.weights == kNone || columns.empty() || (product.is_only_for_dx && !finds_dx))
      continue;
    tensors.plan.gemm_for(product).pack_rhs(backward_weights_of(tensors, at, product, columns),
                                            backward_panels(tensors, at, product, columns.begin));
  }
  if (slice.index == 0) pack_vectors(tensors, at);
}

/// The program of prepack.
template <class T>
struct Prepack {
  void run(Team& team) const {
    const Index directions = tensors.plan.model.directions;
    for (Index index = 0; index < tensors.plan.model.layer_directions(); ++index)
      pack_forward(team, tensors, {index / directions, index % directions, index, {}});
  }

  const Tensors<T>& tensors;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
