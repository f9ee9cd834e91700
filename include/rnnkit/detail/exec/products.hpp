// Multiplying by one layer direction's weights, whether they are packed or lie with the caller.
#pragma once

#include "rnnkit/detail/exec/pack.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// `args` are from weights.times(), for these units.
template <class T>
RNNKIT_INLINE void multiply_forward(const Tensors<T>& tensors, const LayerDirection& at,
                                    const Product& product, const PackedWeights<T>& weights,
                                    Range units, const GemmArgs<T>& args) {
  if (!tensors.plan.is_unpacked) return weights.gemm().run(args);
  weights.multiply_plain(rows_of(tensors, at, product, product.weights),
                         rows_of(tensors, at, product, product.bias), units, args);
}

/// Some rows of the gradients of a product's result, packed as an lhs, and of its operand.
template <class T>
struct ProductGrads {
  Index rows;
  Matrix<const T> d_result;
  Matrix<T> d_operand;
  bool adds;
};

/// d_operand = d_result * weights, in some columns.
template <class T>
RNNKIT_INLINE void multiply_backward(const Tensors<T>& tensors, const LayerDirection& at,
                                     const Product& product, Range columns,
                                     const ProductGrads<T>& grads) {
  const Gemm<T>& gemm = tensors.plan.gemm_for(product);
  const Matrix<T> result = grads.d_operand.from(0, columns.begin);
  GemmArgs<T> args = {grads.rows,
                      whole_lines<T>(columns.size()),
                      product.rows(),
                      grads.d_result,
                      backward_panels(tensors, at, product, columns.begin),
                      grads.adds ? result : Matrix<T>{},
                      result};
  if (!tensors.plan.is_unpacked) return gemm.run(args);
  const Unpacked<T> weights = backward_weights_of(tensors, at, product, columns);
  args.n = columns.size();
  args.rhs = weights.values;
  gemm.run_plain(args, weights.zero_rows);
}

/// A slice's share of a chunk's backward product. The slices form the partition's grid.
struct Share {
  Range rows;
  Range columns;
};

template <class T>
Share share_of(const Partition& parts, Slice slice, Extent extent) {
  return {Slice{slice.index / parts.units, parts.sequences}.of(extent.rows),
          Slice{slice.index % parts.units, parts.units}.of(extent.columns, kLine<T>)};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
