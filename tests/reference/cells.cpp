#include "reference/cells.hpp"

#include <initializer_list>

namespace rnnkit::test::reference {
namespace {

/// The gradients of a step's two affine maps.
struct AffineGrads {
  Array from_input;
  Array from_hidden;
};

Array sigmoid(const Array& z) { return 1 / (1 + (-z).exp()); }

Array product(const Array& a, const Array& b) { return a.matrix() * b.matrix(); }

Array affine(const Array& x, const Array& weight, const Array& bias) {
  const Array linear = x.matrix() * weight.matrix().transpose();
  return linear.rowwise() + bias.row(0);
}

/// Adds to the gradients of the weight and the bias, and returns that of x.
Array affine_backward(const Array& x, const Array& weight, const Array& grad, Array& weight_grad,
                      Array& bias_grad) {
  weight_grad += product(grad.transpose(), x);
  bias_grad += grad.colwise().sum();
  return product(grad, weight);
}

Array gate(const Step& step, const Array& gates, Index index) {
  const Index hidden_size = step.before.h.cols();
  return gates.middleCols(index * hidden_size, hidden_size);
}

Array preactivation(const Step& step, Index index) {
  return gate(step, step.from_input, index) + gate(step, step.from_hidden, index);
}

Array side_by_side(std::initializer_list<Array> gates) {
  const Index width = gates.begin()->cols();
  Array joined(gates.begin()->rows(), width * static_cast<Index>(gates.size()));
  Index index = 0;
  for (const Array& block : gates) joined.middleCols(width * index++, width) = block;
  return joined;
}

class Lstm {
 public:
  explicit Lstm(const Step& step)
      : step_(step),
        i_(sigmoid(preactivation(step, 0))),
        f_(sigmoid(preactivation(step, 1))),
        g_(preactivation(step, 2).tanh()),
        o_(sigmoid(preactivation(step, 3))) {}

  CellState forward() const {
    const Array c = f_ * step_.before.c + i_ * g_;
    return {o_ * c.tanh(), c};
  }

  AffineGrads backward(CellState& grads) const {
    const Array tanh_c = step_.after.c.tanh();
    const Array dc = grads.c + grads.h * o_ * (1 - tanh_c * tanh_c);
    const Array gates = side_by_side({dc * g_ * i_ * (1 - i_),              //
                                      dc * step_.before.c * f_ * (1 - f_),  //
                                      dc * i_ * (1 - g_ * g_),              //
                                      grads.h * tanh_c * o_ * (1 - o_)});
    grads.h.setZero();
    grads.c = dc * f_;
    return {gates, gates};
  }

 private:
  const Step& step_;
  Array i_, f_, g_, o_;
};

class Gru {
 public:
  explicit Gru(const Step& step)
      : step_(step),
        r_(sigmoid(preactivation(step, 0))),
        z_(sigmoid(preactivation(step, 1))),
        recurrent_(gate(step, step.from_hidden, 2)),
        n_((gate(step, step.from_input, 2) + r_ * recurrent_).tanh()) {}

  CellState forward() const { return {(1 - z_) * n_ + z_ * step_.before.h, step_.before.c}; }

  AffineGrads backward(CellState& grads) const {
    const Array dn = grads.h * (1 - z_) * (1 - n_ * n_);
    const Array dr = dn * recurrent_ * r_ * (1 - r_);
    const Array dz = grads.h * (step_.before.h - n_) * z_ * (1 - z_);
    grads.h *= z_;
    return {side_by_side({dr, dz, dn}), side_by_side({dr, dz, dn * r_})};
  }

 private:
  const Step& step_;
  Array r_, z_, recurrent_, n_;
};

class Vanilla {
 public:
  Vanilla(Cell cell, const Step& step)
      : step_(step), relu_(cell == Cell::kRnnRelu), z_(preactivation(step, 0)) {}

  CellState forward() const { return {relu_ ? Array(z_.max(0)) : z_.tanh(), step_.before.c}; }

  AffineGrads backward(CellState& grads) const {
    const Array slope = relu_ ? Array((z_ > 0).cast<double>()) : 1 - step_.after.h.square();
    const Array dz = grads.h * slope;
    grads.h.setZero();
    return {dz, dz};
  }

 private:
  const Step& step_;
  bool relu_;
  Array z_;
};

/// Calls `action` on the pointwise part of the step. Its backward() leaves in the state's gradient
/// only the share that bypasses w_hh.
template <class Action>
auto with_gates(Cell cell, const Step& step, Action action) {
  switch (cell) {
    case Cell::kLstm: return action(Lstm(step));
    case Cell::kGru: return action(Gru(step));
    default: return action(Vanilla(cell, step));
  }
}

}  // namespace

Step step_forward(Cell cell, const Weights& weights, const Array& x, const CellState& before) {
  Step step{x,
            before,
            affine(x, weights.w_ih, weights.b_ih),
            affine(before.h, weights.w_hh, weights.b_hh),
            {}};
  step.after = with_gates(cell, step, [](const auto& gates) { return gates.forward(); });
  return step;
}

Array step_backward(Cell cell, const Weights& weights, const Step& step, CellState& state_grads,
                    Weights& weight_grads) {
  const AffineGrads grads =
      with_gates(cell, step, [&](const auto& gates) { return gates.backward(state_grads); });
  state_grads.h += affine_backward(step.before.h, weights.w_hh, grads.from_hidden,
                                   weight_grads.w_hh, weight_grads.b_hh);
  return affine_backward(step.x, weights.w_ih, grads.from_input, weight_grads.w_ih,
                         weight_grads.b_ih);
}

}  // namespace rnnkit::test::reference
