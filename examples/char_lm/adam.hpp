// The Adam optimiser over a flat vector, with the gradient clipping that RNNs need.
#pragma once

#include <Eigen/Core>

#include <algorithm>

namespace char_lm {

class Adam {
 public:
  explicit Adam(Eigen::Index count)
      : mean_(Eigen::ArrayXf::Zero(count)), square_(Eigen::ArrayXf::Zero(count)) {}

  void step(Eigen::VectorXf& params, const Eigen::VectorXf& gradient, float learning_rate) {
    const float scale = kMaxGradientNorm / std::max(gradient.norm(), kMaxGradientNorm);
    const auto clipped = scale * gradient.array();
    mean_ += (1 - kMeanDecay) * (clipped - mean_);
    square_ += (1 - kSquareDecay) * (clipped.square() - square_);
    mean_weight_ += (1 - kMeanDecay) * (1 - mean_weight_);
    square_weight_ += (1 - kSquareDecay) * (1 - square_weight_);
    params.array() -=
        (learning_rate / mean_weight_) * mean_ / ((square_ / square_weight_).sqrt() + kEpsilon);
  }

 private:
  static constexpr float kMeanDecay = 0.9F;
  static constexpr float kSquareDecay = 0.99F;
  static constexpr float kEpsilon = 1e-8F;
  static constexpr float kMaxGradientNorm = 1;

  Eigen::ArrayXf mean_;
  Eigen::ArrayXf square_;
  /// The same averages of a constant 1. Dividing by them removes the bias of starting from zero.
  float mean_weight_ = 0;
  float square_weight_ = 0;
};

}  // namespace char_lm
