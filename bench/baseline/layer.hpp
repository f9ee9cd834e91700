// One direction of one layer of the baseline. Matrices have a column for each step and sequence,
// which is rnnkit's time-major layout seen as column-major.
#pragma once

#include <Eigen/Core>

#include "baseline/cells.hpp"
#include "workload.hpp"

namespace bench::baseline {

using Matrix = Eigen::MatrixXf;
using View = Eigen::Map<Matrix>;
using ConstView = Eigen::Map<const Matrix>;

template <class Cell>
class Layer {
 public:
  Layer(const Problem& problem, Results& results, Index layer, Index direction, int threads)
      : problem_(problem),
        results_(results),
        training_(problem.shape.training),
        direction_(direction),
        steps_(problem.shape.batch.seq_length),
        batch_(problem.shape.batch.batch_size),
        hidden_(problem.shape.config.hidden_size),
        state_offset_((layer * problem.shape.directions() + direction) * batch_ * hidden_),
        threads_(batch_ > 1 && batch_ * hidden_ >= kMinParallelUnits ? threads : 1) {
    const auto block = [&](rnnkit::Param param) {
      return rnnkit::param_block(problem.shape.config, layer, direction, param);
    };
    w_ih_ = block(rnnkit::Param::kInputWeight);
    w_hh_ = block(rnnkit::Param::kRecurrentWeight);
    b_ih_ = block(rnnkit::Param::kInputBias);
    b_hh_ = block(rnnkit::Param::kRecurrentBias);

    const Index rows = problem.shape.rows();
    gates_.resize(w_hh_.rows, rows);
    h_.resize(hidden_, rows + batch_);
    if (Cell::kHasCellState) c_.resize(hidden_, training_ ? rows + batch_ : batch_);
    if (Cell::kSeparateRecurrent) recurrent_.resize(w_hh_.rows, training_ ? rows : batch_);
    if (training_) {
      gate_grads_.resize(w_hh_.rows, rows);
    } else {
      // Eigen multiplies faster by column-major weights, and inference may prepare them.
      column_major_w_ih_ = transposed(w_ih_).transpose();
      column_major_w_hh_ = transposed(w_hh_).transpose();
    }
  }

  /// Writes this direction's rows of y, and its final state.
  void forward(const ConstView& x, View y) {
    slice(h_, first_slot()) = state_of(problem_.hx);
    if (Cell::kHasCellState) slice(c_, kept(first_slot())) = state_of(problem_.cx);
    if (training_) {
      forward_steps(transposed(w_ih_).transpose(), transposed(w_hh_).transpose(), x);
    } else {
      forward_steps(column_major_w_ih_, column_major_w_hh_, x);
    }
    y.middleRows(direction_ * hidden_, hidden_) = h_.middleCols(after(0) * batch_, x.cols());
    const Index last_slot = steps_ - first_slot();
    state_of(results_.hy) = slice(h_, last_slot);
    if (Cell::kHasCellState) state_of(results_.cy) = slice(c_, kept(last_slot));
  }

  /// Writes the gradients of the parameters and the initial state, and adds to dx.
  void backward(const ConstView& x, const ConstView& dy, View dx) {
    Matrix& recurrent_grads = Cell::kSeparateRecurrent ? recurrent_ : gate_grads_;
    View dh = state_of(results_.dhx);
    dh.setZero();
    if (Cell::kHasCellState) state_of(results_.dcx).setZero();
    for (Index i = steps_ - 1; i >= 0; --i) {
      const Index t = time_of(i);
      for_each_sequence([&](Index n) {
        const Index row = t * batch_ + n;
        dh.col(n) += dy.col(row).segment(direction_ * hidden_, hidden_);
        float* dc = Cell::kHasCellState ? &state_of(results_.dcx)(0, n) : nullptr;
        Cell::backward(step(t, n), {&gate_grads_(0, row), &dh(0, n), dc});
      });
      if (!Cell::kSeparateRecurrent) dh.setZero();
      dh.noalias() += transposed(w_hh_) * slice(recurrent_grads, t);
    }
    dx.noalias() += transposed(w_ih_) * gate_grads_;
    transposed_grad(w_ih_).noalias() = x * gate_grads_.transpose();
    transposed_grad(w_hh_).noalias() =
        h_.middleCols(before(0) * batch_, x.cols()) * recurrent_grads.transpose();
    sum_columns(gate_grads_, bias_grad(b_ih_));
    if (Cell::kSeparateRecurrent) {
      sum_columns(recurrent_grads, bias_grad(b_hh_));
    } else {
      bias_grad(b_hh_) = bias_grad(b_ih_);
    }
  }

 private:
  using BiasView = Eigen::Map<Eigen::VectorXf>;

  /// Below this many units a step, gate maths takes less time than starting a parallel region.
  static constexpr Index kMinParallelUnits = 2048;

  template <class Weights>
  void forward_steps(const Weights& w_ih, const Weights& w_hh, const ConstView& x) {
    for (auto column : gates_.colwise()) {
      if (Cell::kSeparateRecurrent) {
        column = bias(b_ih_);
      } else {
        column = bias(b_ih_) + bias(b_hh_);
      }
    }
    gates_.noalias() += w_ih * x;
    for (Index i = 0; i < steps_; ++i) {
      const Index t = time_of(i);
      auto sums = Cell::kSeparateRecurrent ? slice(recurrent_, kept(t)) : slice(gates_, t);
      if (Cell::kSeparateRecurrent) {
        for (auto column : sums.colwise()) column = bias(b_hh_);
      }
      sums.noalias() += w_hh * slice(h_, before(t));
      for_each_sequence([&](Index n) { Cell::forward(step(t, n)); });
    }
  }

  template <class Function>
  void for_each_sequence(const Function& function) const {
    if (threads_ == 1) {
      for (Index n = 0; n < batch_; ++n) function(n);
      return;
    }
#pragma omp parallel for num_threads(threads_)
    for (Index n = 0; n < batch_; ++n) function(n);
  }

  static void sum_columns(const Matrix& matrix, BiasView sum) {
    sum.setZero();
    for (const auto& column : matrix.colwise()) sum += column;
  }

  Step step(Index t, Index n) {
    const auto at = [&](Matrix& matrix, Index slot) { return &matrix(0, slot * batch_ + n); };
    return {hidden_,
            at(gates_, t),
            Cell::kSeparateRecurrent ? at(recurrent_, kept(t)) : nullptr,
            at(h_, before(t)),
            at(h_, after(t)),
            Cell::kHasCellState ? at(c_, kept(before(t))) : nullptr,
            Cell::kHasCellState ? at(c_, kept(after(t))) : nullptr};
  }

  // States lie in T + 1 slots in time order, so the reverse direction starts from the last slot.
  Index time_of(Index i) const { return direction_ == 0 ? i : steps_ - 1 - i; }
  Index first_slot() const { return direction_ * steps_; }
  Index before(Index t) const { return t + direction_; }
  Index after(Index t) const { return t + 1 - direction_; }
  /// What only backward reads has a single slot in inference.
  Index kept(Index slot) const { return training_ ? slot : 0; }

  auto slice(Matrix& matrix, Index slot) const { return matrix.middleCols(slot * batch_, batch_); }
  View state_of(std::vector<float>& all) const {
    return {all.data() + state_offset_, hidden_, batch_};
  }
  ConstView state_of(const std::vector<float>& all) const {
    return {all.data() + state_offset_, hidden_, batch_};
  }

  // A row-major block of the flat array is its own transpose in column-major order.
  ConstView transposed(const rnnkit::Block& block) const {
    return {problem_.params.data() + block.offset, block.cols, block.rows};
  }
  View transposed_grad(const rnnkit::Block& block) const {
    return {results_.dparams.data() + block.offset, block.cols, block.rows};
  }
  Eigen::Map<const Eigen::VectorXf> bias(const rnnkit::Block& block) const {
    return {problem_.params.data() + block.offset, gates_.rows()};
  }
  BiasView bias_grad(const rnnkit::Block& block) const {
    return {results_.dparams.data() + block.offset, gates_.rows()};
  }

  const Problem& problem_;
  Results& results_;
  bool training_;
  Index direction_;
  Index steps_;
  Index batch_;
  Index hidden_;
  Index state_offset_;
  int threads_;
  rnnkit::Block w_ih_, w_hh_, b_ih_, b_hh_;
  Matrix column_major_w_ih_, column_major_w_hh_;
  Matrix gates_, recurrent_, h_, c_, gate_grads_;
};

}  // namespace bench::baseline
