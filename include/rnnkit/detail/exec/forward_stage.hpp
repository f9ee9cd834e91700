// One stage going forward: its product, block by block, and its function.
#pragma once

#include "rnnkit/detail/exec/packed_lhs.hpp"
#include "rnnkit/detail/exec/weights.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Runs one stage after another on the same StageArgs. A small model's step takes less time than
/// working out its arguments, so those of the last stage are kept for the next step.
template <class T>
class ForwardStage {
 public:
  /// An operand may be packed into `packed_lhs`, which has a row for each of its rows.
  ForwardStage(Team& team, const Tensors<T>& tensors, const LayerDirection& at, StageArgs<T>& args,
               Matrix<T> packed_lhs)
      : team_(team), tensors_(tensors), at_(at), args_(args), packed_lhs_(packed_lhs) {
    args.stage = nullptr;
  }

  /// Takes where the stage's weights are packed, and returns where the next stage's are.
  RNNKIT_INLINE T* run(const Stage& stage, T* packed, Index rows, Index step) {
    if (&stage != args_.stage || rows != product_.m) prepare(stage, packed, rows);
    is_one_block_ ? run_one_block() : run_phases(step);
    return end_;
  }

 private:
  /// With more rows than this, even the results of the narrowest block would leave the caches.
  static constexpr Index kMaxBlockRows = 128;

  RNNKIT_NOINLINE void prepare(const Stage& stage, T* packed, Index rows) {
    weights_ = weights_of(tensors_, at_, stage, packed);
    end_ = weights_.end();
    function_ = tensors_.plan.kernels.cell.forward[stage.forward.kernel];
    args_.stage = &stage;
    args_.rows = {0, rows};
    args_.units = {0, stage.units};
    args_.product = args_.spaces[stage.result];
    product_ = weights_.times(rows, packed_lhs_, {0, stage.units}, {});
    is_one_block_ = team_.slices() == 1 && (stage.is_input || rows <= kMaxBlockRows) &&
                    units_per_block(rows, stage.units) == stage.units;
  }

  RNNKIT_INLINE Index units_per_block(Index rows, Index units) const {
    return weights_.units_per_block(args_.stage->needs_whole_rows ? 1 : rows, units);
  }

  RNNKIT_INLINE void run_one_block() {
    if (const Stage& stage = *args_.stage; stage.gates > 0) {
      const Gemm<T>& gemm = weights_.gemm();
      const Matrix<const T> operand = args_.spaces.at(stage.operand);
      if (gemm.pack_lhs) {
        gemm.pack_lhs({operand, {product_.m, stage.k}, {}, weights_.operand_factors()},
                      packed_lhs_);
      } else {
        product_.lhs = operand;
      }
      product_.result = args_.spaces.at(stage.result);
      gemm.run(product_);
    }
    if (function_) function_(args_);
  }

  RNNKIT_NOINLINE void run_phases(Index step) {
    const Stage& stage = *args_.stage;
    const Index rows = product_.m;
    if (stage.gates > 0) {
      PackedLhs<T> lhs(team_, weights_.gemm(), args_.spaces.at(stage.operand), {rows, stage.k},
                       packed_lhs_, weights_.operand_factors());
      for (const Slice slice : team_.phase())
        run_blocks(lhs.packed(), rows, slice.of(stage.units, kLine<T>), step);
    }
    if (!function_ || !stage.needs_whole_rows) return;
    for (const Slice slice : team_.phase()) {
      share_out(args_, rows, slice);
      function_(args_);
    }
  }

  /// Multiplies some units block by block. An elementwise function takes each block's product at
  /// once, so the next one can have the same lines.
  RNNKIT_INLINE void run_blocks(Matrix<const T> lhs, Index rows, Range units, Index step) {
    const Stage& stage = *args_.stage;
    const bool is_elementwise = function_ && !stage.needs_whole_rows;
    const Index most_rows = is_elementwise ? kMaxBlockRows : rows;
    // Every other step takes the blocks in reverse, and so starts with weights that are in L2.
    const bool is_odd = (tensors_.args.steps_before + step) % 2 != 0;
    for (Index row = 0; row < rows; row += most_rows) {
      args_.rows = Range{0, rows}.block(row, most_rows);
      const Index size = units_per_block(args_.rows.size(), units.size());
      const Index blocks = size >= units.size() ? 1 : ceil_div(units.size(), size);
      for (Index block = 0; block < blocks; ++block) {
        const Range some =
            units.block(units.begin + (is_odd ? blocks - 1 - block : block) * size, size);
        const Matrix<T> result = args_.spaces.at(stage.result)
                                     .from(0, (is_elementwise ? units : some).begin * stage.gates);
        weights_.gemm().run(weights_.times(args_.rows.size(), lhs.from(row), some, result));
        args_.units = some;
        args_.product = result;
        if (is_elementwise) function_(args_);
      }
    }
  }

  Team& team_;
  const Tensors<T>& tensors_;
  const LayerDirection& at_;
  StageArgs<T>& args_;
  const Matrix<T> packed_lhs_;
  // Of the stage in hand:
  Weights<T> weights_;
  T* end_;
  StageKernel<T> function_;
  GemmArgs<T> product_;  ///< For all its rows and units.
  bool is_one_block_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
