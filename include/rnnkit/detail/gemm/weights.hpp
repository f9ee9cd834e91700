// The weights and bias of one forward product, as a Gemm takes them.
//
// Its results are in blocks of one line of units, with all their gates side by side, so that
// neighbouring panels finish those units. The last block is half as wide if its units fit, which
// spares small models most of their padding. For an LSTM with 20 units, in float:
//
//   | i 0..15 | f 0..15 | g 0..15 | o 0..15 | i 16..23  f 16..23 | g 16..23  o 16..23 |
#pragma once

#include <algorithm>

#include "rnnkit/detail/gemm/gemm.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
constexpr Index block_width(Index first_unit, Index units) {
  return units - first_unit <= kLine<T> / 2 ? kLine<T> / 2 : kLine<T>;
}

/// The columns of a range of units that starts on a block.
template <class T>
constexpr Index gate_columns(Index gates, Index units) {
  return whole_lines<T>(gates * round_up(units, kLine<T> / 2));
}

/// The first column of a gate, in the block that starts at `unit`.
template <class T>
Index column_of(const WeightShape& shape, Index gate, Index unit) {
  return unit * shape.gates + gate * block_width<T>(unit, shape.units);
}

template <class T>
class Weights {
 public:
  /// The packed form has the bias, then the panels. An input product in an integer precision then
  /// has two rows of factors, for its operand and for its weights: see gemm/balance.inc.
  static RNNKIT_INLINE Index size(const WeightShape& shape, const Packing& packing) {
    return gate_columns<T>(shape.gates, shape.units) * (1 + packing.panel_lines(shape.k)) +
           2 * factor_stride(shape, packing);
  }

  Weights() = default;
  RNNKIT_INLINE Weights(const WeightShape& shape, const Gemm<T>& gemm, T* packed)
      : shape_(&shape),
        gemm_(&gemm),
        lines_(gemm.packing.panel_lines(shape.k)),
        bias_(packed),
        panels_(packed + gate_columns<T>(shape.gates, shape.units)),
        factors_(panels_ + gate_columns<T>(shape.gates, shape.units) * lines_) {}

  /// For the Gemm that reads the caller's weights and bias where they lie. The bias may be null.
  RNNKIT_INLINE void leave_unpacked(const T* weights, const T* bias) {
    unpacked_ = weights;
    unpacked_bias_ = bias;
  }

  const Gemm<T>& gemm() const { return *gemm_; }
  const T* begin() const { return bias_; }
  RNNKIT_INLINE T* end() const { return factors_ + 2 * factor_stride(); }
  /// What each k of the operand is multiplied by. Null unless the product is balanced.
  RNNKIT_INLINE T* operand_factors() const { return factor_stride() > 0 ? factors_ : nullptr; }
  T* weight_factors() const { return factor_stride() > 0 ? factors_ + factor_stride() : nullptr; }

  /// result = bias + lhs * weights, for some units. `result` starts at the first of them.
  RNNKIT_INLINE GemmArgs<T> times(Index rows, Matrix<const T> lhs, Range units,
                                  Matrix<T> result) const {
    const Index first = units.begin * shape_->gates;
    const Matrix<const T> rhs = unpacked_
                                    ? Matrix<const T>{unpacked_, shape_->k}
                                    : Matrix<const T>{panels_ + first * lines_, lines_ * kLine<T>};
    const Matrix<const T> bias = {unpacked_ ? unpacked_bias_ : bias_ + first, 0};
    return {rows,      gate_columns<T>(shape_->gates, units.size()),
            shape_->k, lhs,
            rhs,       bias,
            result,    shape_,
            units};
  }

  /// How many of some units to multiply at a time, so that a stage finds the results in L1.
  RNNKIT_INLINE Index units_per_block(Index rows, Index units) const {
    const Index gates = shape_->gates;
    const Index unit_bytes =
        std::max(rows * (kWeightBytes / kResultBytes), lines_) * gates * Index{sizeof(T)};
    if (unit_bytes * units <= kWeightBytes || shape_->is_input || unpacked_) return units;
    // With one row, a stage's function waits on its own latency unless it has two tiles' results.
    const Index least = ceil_div(rows > 1 ? kLeastPanels - 1 : 2 * kLeastPanels, gates);
    const Index lines = std::max(kWeightBytes / unit_bytes / kLine<T>, least);
    return (gates < 3 ? round_up(lines, kLeastPanels / gates) : lines) * kLine<T>;
  }

  /// Packs some units, which start on a block. The weights or their bias may be null.
  template <class Copy>
  void pack(const T* weights, const T* bias, Range units, Copy copy) const {
    const Index gates = shape_->gates, k = shape_->k;
    for (Index unit = units.begin; unit < units.end; unit += kLine<T>) {
      const Index count = units.block(unit, kLine<T>).size();
      if (count < kLine<T>) {  // For the sake of its padding.
        const Index padded = gate_columns<T>(gates, count);
        copy({}, {bias_ + unit * gates, 0}, {1, padded});
        copy({}, {panels_ + unit * gates * lines_, 0}, {1, padded * lines_});
      }
      for (Index gate = 0; gate < gates; ++gate) {
        const Index row = gate * shape_->units + unit;
        const Index column = column_of<T>(*shape_, gate, unit);
        const Index in_panel = column % kLine<T>;
        copy(Matrix<const T>{bias, 0}.from(0, row), {bias_ + column, 0}, {1, count});
        if (!weights) continue;
        gemm_->pack_rhs_transposed({{weights + row * k, k}, {count, k}, {}, weight_factors()},
                                   panels_ + (column - in_panel) * lines_, in_panel);
      }
    }
  }

 private:
  /// A block of units has at most this many bytes of results, which stay in L1.
  static constexpr Index kResultBytes = 16 << 10;
  /// A block has about this many bytes of weights, a small part of L2.
  static constexpr Index kWeightBytes = 64 << 10;
  /// A block has at least the panels of a full tile.
  static constexpr Index kLeastPanels = 4;

  static RNNKIT_INLINE Index factor_stride(const WeightShape& shape, const Packing& packing) {
    return shape.is_input && packing.is_integer() ? whole_lines<T>(shape.k) : 0;
  }
  RNNKIT_INLINE Index factor_stride() const { return factor_stride(*shape_, gemm_->packing); }

  const WeightShape* shape_;
  const Gemm<T>* gemm_;
  Index lines_;
  T* bias_;
  T* panels_;
  T* factors_;
  const T* unpacked_ = nullptr;
  const T* unpacked_bias_ = nullptr;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
