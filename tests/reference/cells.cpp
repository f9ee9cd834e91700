#include "reference/cells.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "reference/activations.hpp"

namespace rnnkit::test::reference {
namespace {

class Equations {
 public:
  Equations(const Config& config, Index direction, const Weights& weights, Var x,
            const CellState& before)
      : config_(config),
        activations_(config.activations[direction]),
        weights_(weights),
        before_(before),
        from_input_(linear(x, weights.w_ih) + weights.b_ih),
        from_hidden_(recurrent(before.h)),
        kink_distances_(static_cast<std::size_t>(x->value.rows()),
                        std::numeric_limits<double>::infinity()) {}

  Step step() {
    const CellState after = config_.cell == Cell::kLstm  ? lstm()
                            : config_.cell == Cell::kGru ? gru()
                                                         : vanilla();
    return {after, kink_distances_};
  }

 private:
  CellState lstm() {
    const Var sums = from_input_ + from_hidden_;
    const auto gate = [&](Index index, Index peephole, Var c) {
      const Var sum = block(sums, index);
      return f(config_.peephole ? sum + block(weights_.peephole, peephole) * c : sum);
    };
    const Var input = gate(0, 0, before_.c);
    const Var forget = config_.coupled_gates ? one_minus(input) : gate(1, 1, before_.c);
    const Var c = clipped(forget * before_.c + input * g(block(sums, 2)), config_.cell_clip_min,
                          config_.cell_clip_max);
    const Var h = gate(3, 2, c) * activated(2, ActivationKind::kTanh, c);
    return {config_.projection_size > 0 ? linear(h, weights_.w_hr) : h, c};
  }

  CellState gru() {
    const Var sums = from_input_ + from_hidden_;
    const Var r = f(block(sums, 0));
    const Var z = f(block(sums, 1));
    const Var history =
        config_.gru_reset_before ? block(recurrent(r * before_.h), 2) : r * block(from_hidden_, 2);
    const Var n = g(block(from_input_, 2) + history);
    return {one_minus(z) * n + z * before_.h, before_.c};
  }

  CellState vanilla() {
    const auto usual =
        config_.cell == Cell::kRnnRelu ? ActivationKind::kRelu : ActivationKind::kTanh;
    return {activated(0, usual, gate_clipped(from_input_ + from_hidden_)), before_.c};
  }

  Var recurrent(Var h) const { return linear(h, weights_.w_hh) + weights_.b_hh; }

  Var block(Var gates, Index index) const {
    return columns(gates, index * config_.hidden_size, config_.hidden_size);
  }

  Var f(Var sum) { return activated(0, ActivationKind::kSigmoid, gate_clipped(sum)); }
  Var g(Var sum) { return activated(1, ActivationKind::kTanh, gate_clipped(sum)); }
  Var gate_clipped(Var sum) { return clipped(sum, -config_.gate_clip, config_.gate_clip); }

  Var clipped(Var x, double low, double high) {
    if (std::isinf(low) && std::isinf(high)) return x;
    return applied(x, [&](double value) { return clip(value, low, high); });
  }

  Var activated(int place, ActivationKind usual, Var x) {
    Activation activation = activations_[place];
    if (activation.kind == ActivationKind::kDefault) activation.kind = usual;
    return applied(x, [&](double value) { return activate(activation, value); });
  }

  template <class Function>
  Var applied(Var x, const Function& function) {
    Array values(x->value.rows(), x->value.cols());
    Array derivatives(values.rows(), values.cols());
    for (Index row = 0; row < values.rows(); ++row) {
      double& least = kink_distances_[static_cast<std::size_t>(row)];
      for (Index unit = 0; unit < values.cols(); ++unit) {
        const Point point = function(x->value(row, unit));
        values(row, unit) = point.value;
        derivatives(row, unit) = point.derivative;
        // An argument right on a kink was not rounded there: it is a sum of zeros, or a clipped
        // value carried on, and so is the same in any precision.
        if (point.kink_distance > 0) least = std::min(least, point.kink_distance);
      }
    }
    return pointwise(x, std::move(values), std::move(derivatives));
  }

  const Config& config_;
  const Activation* activations_;
  const Weights& weights_;
  CellState before_;
  Var from_input_;
  Var from_hidden_;
  Values kink_distances_;
};

}  // namespace

Step take_step(const Config& config, Index direction, const Weights& weights, Var x,
               const CellState& before) {
  return Equations(config, direction, weights, x, before).step();
}

}  // namespace rnnkit::test::reference
