// The weights and bias of one forward product, packed with their gates in the blocks that
// cells/stage_args.hpp shows.
#pragma once

#include <algorithm>

#include "rnnkit/detail/cells/stage_args.hpp"
#include "rnnkit/detail/gemm/gemm.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class PackedWeights {
 public:
  /// The bias, then the panels. An input product in an integer precision then has two rows of
  /// factors, for its operand and for its weights: see gemm/balance.inc.
  static Index size(const Product& product, Precision precision) {
    return gate_columns<T>(product.gates, product.units) * (1 + lines_of(product, precision)) +
           2 * factor_stride(product, precision);
  }

  RNNKIT_INLINE PackedWeights(const Product& product, const Gemm<T>& gemm, T* data)
      : gemm_(&gemm),
        gates_(product.gates),
        units_(product.units),
        k_(product.k),
        lines_(lines_of(product, gemm.precision)),
        factor_stride_(factor_stride(product, gemm.precision)),
        bias_(data),
        panels_(data + gate_columns<T>(gates_, units_)) {}

  const Gemm<T>& gemm() const { return *gemm_; }
  const T* data() const { return bias_; }
  T* end() const { return panels_end() + 2 * factor_stride_; }
  /// Null unless the product is balanced.
  T* operand_factors() const { return factor_stride_ > 0 ? panels_end() : nullptr; }
  T* weight_factors() const { return factor_stride_ > 0 ? panels_end() + factor_stride_ : nullptr; }

  /// result = bias + lhs * weights, for some units. `result` starts at the first of them.
  RNNKIT_INLINE GemmArgs<T> times(Index rows, Matrix<const T> lhs, Range units,
                                  Matrix<T> result) const {
    const Index first = units.begin * gates_;
    const Matrix<const T> rhs = {panels_ + first * lines_, lines_ * kLine<T>};
    return {rows, gate_columns<T>(gates_, units.size()), k_, lhs, rhs, {bias_ + first, 0}, result};
  }

  /// How many of some units to multiply at a time, so that the cell finds the results in L1.
  RNNKIT_INLINE Index units_per_block(Index rows, Index units) const {
    const Index unit_bytes =
        std::max(rows * (kWeightBytes / kResultBytes), lines_) * gates_ * Index{sizeof(T)};
    if (unit_bytes * units <= kWeightBytes) return units;
    const Index least = ceil_div(rows > 1 ? kLeastPanels - 1 : kLeastPanels, gates_);
    const Index lines = std::max(kWeightBytes / unit_bytes / kLine<T>, least);
    return (gates_ < 3 ? round_up(lines, kLeastPanels / gates_) : lines) * kLine<T>;
  }

  /// Packs some units, which start on a block, from [gates * units, k] weights. Those or their
  /// bias may be null.
  template <class Copy>
  void pack(const T* weights, const T* bias, Range units, Copy copy) const {
    for (Index unit = units.begin; unit < units.end; unit += kLine<T>) {
      const Index count = units.block(unit, kLine<T>).size();
      if (count < kLine<T>) {  // For the sake of its padding.
        const Index padded = gate_columns<T>(gates_, count);
        copy({}, {bias_ + unit * gates_, 0}, {1, padded});
        copy({}, {panels_ + unit * gates_ * lines_, 0}, {1, padded * lines_});
      }
      for (Index gate = 0; gate < gates_; ++gate) {
        const Index row = gate * units_ + unit;
        const Index column = column_of(gate, unit);
        const Index in_panel = column % kLine<T>;
        copy(Matrix<const T>{bias, 0}.from(0, row), {bias_ + column, 0}, {1, count});
        if (!weights) continue;
        gemm_->pack_rhs_transposed({{weights + row * k_, k_}, {count, k_}, {}, weight_factors()},
                                   panels_ + (column - in_panel) * lines_, in_panel);
      }
    }
  }

  /// Computes what times() describes from such weights, where they lie.
  RNNKIT_NOINLINE void multiply_plain(const T* weights, const T* bias, Range units,
                                      const GemmArgs<T>& args) const {
    for (Index gate = 0; gate < gates_; ++gate) {
      for (Index unit = units.begin; unit < units.end; unit += kLine<T>) {
        const Index row = gate * units_ + unit;
        gemm_->run_plain_transposed(
            {args.m,
             units.block(unit, kLine<T>).size(),
             k_,
             args.lhs,
             {weights + row * k_, k_},
             Matrix<const T>{bias, 0}.from(0, row),
             args.result.from(0, column_of(gate, unit) - units.begin * gates_)});
      }
    }
  }

  /// Likewise for a product without weights, whose every gate takes the lhs itself.
  template <class Move>
  RNNKIT_NOINLINE void add_to_gates(Range units, const GemmArgs<T>& args, Move copy,
                                    Move add) const {
    copy(args.bias, args.result, {args.m, args.n});
    for (Index unit = units.begin; unit < units.end; unit += kLine<T>) {
      for (Index gate = 0; gate < gates_; ++gate) {
        add(args.lhs.from(0, unit),
            args.result.from(0, column_of(gate, unit) - units.begin * gates_),
            {args.m, units.block(unit, kLine<T>).size()});
      }
    }
  }

 private:
  /// A block of units has at most this many bytes of results, which stay in L1,
  static constexpr Index kResultBytes = 16 << 10;
  /// and about this many of weights, a small part of L2.
  static constexpr Index kWeightBytes = 64 << 10;
  /// But it has the panels of a full tile.
  static constexpr Index kLeastPanels = 4;

  static Index lines_of(const Product& product, Precision precision) {
    return product.weights == kNone ? 0 : panel_lines(precision, product.k);
  }
  static Index factor_stride(const Product& product, Precision precision) {
    return product.is_input && is_integer(precision) ? whole_lines<T>(product.k) : 0;
  }
  T* panels_end() const { return panels_ + gate_columns<T>(gates_, units_) * lines_; }

  /// Of a gate of the block that starts at `unit`.
  Index column_of(Index gate, Index unit) const {
    return unit * gates_ + gate * block_width<T>(unit, units_);
  }

  const Gemm<T>* gemm_;
  Index gates_;
  Index units_;
  Index k_;
  Index lines_;
  Index factor_stride_;
  T* bias_;
  T* panels_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
