#include "baseline/fixed_lstm.hpp"

#include <Eigen/Core>

#include <cstddef>
#include <stdexcept>

namespace bench {
namespace {

template <int kUnits>
class FixedLstm final : public Workload {
 public:
  FixedLstm(const Problem& problem, Results& results) : problem_(problem), results_(results) {
    using RowMajor = Eigen::Matrix<float, kGates, kUnits, Eigen::RowMajor>;
    const auto params = rnnkit::layer_params(problem.shape.config, problem.params.data(), 0, 0);
    // sigmoid(a) = (1 + tanh(a / 2)) / 2, so with halved weights one tanh serves all four gates.
    Gates scale = Gates::Constant(0.5F);
    scale.template segment<kUnits>(2 * kUnits).setOnes();
    w_ih_ = scale * Gates::Map(params.w_ih);
    w_hh_ = RowMajor::Map(params.w_hh).array().colwise() * scale;
    bias_ = scale * (Gates::Map(params.b_ih) + Gates::Map(params.b_hh));
  }

  [[gnu::flatten]] void run() override {
    Units h = Units::Map(problem_.hx.data());
    Units c = Units::Map(problem_.cx.data());
    float* y = results_.y.data();
    for (const float x : problem_.x) {
      const Gates gates = pre_activations(x, h).tanh();
      const auto gate = [&](int index) { return gates.template segment<kUnits>(index * kUnits); };
      const auto sigmoid = [&](int index) { return gate(index) * 0.5F + 0.5F; };
      c = sigmoid(1) * c + sigmoid(0) * gate(2);
      h = sigmoid(3) * c.tanh();
      Units::Map(y) = h;
      y += kUnits;
    }
    Units::Map(results_.hy.data()) = h;
    Units::Map(results_.cy.data()) = c;
  }

 private:
  static constexpr int kGates = 4 * kUnits;
  using Units = Eigen::Array<float, kUnits, 1>;
  using Gates = Eigen::Array<float, kGates, 1>;

  /// The sums that fit in twelve AVX registers stay there while the columns stream by. This is
  /// faster at these sizes than Eigen's own matrix-vector products.
  static constexpr int kBlock = kGates <= 96 ? kGates : kGates / 2;

  Gates pre_activations(float x, const Units& h) const {
    Gates gates = bias_ + w_ih_ * x;
    for (int row = 0; row < kGates; row += kBlock) {
      Eigen::Array<float, kBlock, 1> sums = gates.template segment<kBlock>(row);
      for (int k = 0; k < kUnits; ++k) sums += w_hh_.col(k).template segment<kBlock>(row) * h[k];
      gates.template segment<kBlock>(row) = sums;
    }
    return gates;
  }

  const Problem& problem_;
  Results& results_;
  Eigen::Array<float, kGates, kUnits> w_hh_;
  Gates w_ih_;
  Gates bias_;
};

template <std::size_t kIndex = 0>
std::unique_ptr<Workload> make_listed(const Problem& problem, Results& results) {
  if constexpr (kIndex < kFixedLstmSizes.size()) {
    constexpr int kUnits = kFixedLstmSizes[kIndex];
    if (problem.shape.config.hidden_size != kUnits)
      return make_listed<kIndex + 1>(problem, results);
    return std::make_unique<FixedLstm<kUnits>>(problem, results);
  }
  throw std::invalid_argument("no fixed-size LSTM is compiled for this H");
}

}  // namespace

std::unique_ptr<Workload> make_fixed_lstm_workload(const Problem& problem, Results& results) {
  return make_listed(problem, results);
}

}  // namespace bench
