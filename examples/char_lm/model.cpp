#include "model.hpp"

#include <algorithm>
#include <cmath>

namespace char_lm {
namespace {

using rnnkit::Block;
using rnnkit::Pass;

/// Keeps exp() clear of subnormal results, which are slow and have no logarithm worth taking.
constexpr float kMinLogit = -60;

Index end_of(const Block& block) { return block.offset + block.rows * block.cols; }

Eigen::Map<Eigen::MatrixXf> view(Eigen::VectorXf& flat, const Block& block) {
  return {flat.data() + block.offset, block.rows, block.cols};
}

Eigen::Map<const Eigen::MatrixXf> view(const Eigen::VectorXf& flat, const Block& block) {
  return {flat.data() + block.offset, block.rows, block.cols};
}

auto inputs_of(const Windows& windows) { return windows.leftCols(windows.cols() - 1); }

/// The token that follows the given row of x. Row r of x itself is windows(r).
Token target_of(const Windows& windows, Index row) { return windows(row + windows.rows()); }

}  // namespace

Model::Model(const rnnkit::Config& config, Index alphabet_size, rnnkit::Runtime runtime,
             std::mt19937& random)
    : config_(config),
      runtime_(runtime),
      rnn_count_(rnnkit::param_count(config)),
      embedding_{static_cast<Index>(rnn_count_), config.input_size, alphabet_size},
      output_weight_{end_of(embedding_), alphabet_size, config.hidden_size},
      output_bias_{end_of(output_weight_), alphabet_size, 1},
      params_(end_of(output_bias_)),
      gradient_(Eigen::VectorXf::Zero(params_.size())) {
  // Weights are uniform within 1 / sqrt(H), and embeddings within 1.
  const float bound = 1 / std::sqrt(static_cast<float>(config.hidden_size));
  std::uniform_real_distribution<float> uniform(-bound, bound);
  for (float& param : params_) param = uniform(random);
  view(params_, embedding_) /= bound;
}

double Model::loss(const Windows& windows) {
  const rnnkit::Batch batch = prepare(windows);
  throw_if_failed(
      rnnkit::forward_inference<float>(config_, batch, rnn_params(), {x_.data()}, {y_.data()},
                                       workspace_for(batch, Pass::kInference), runtime_));
  return score(windows);
}

double Model::loss_and_gradient(const Windows& windows, const rnnkit::Dropout& dropout) {
  rnnkit::Batch batch = prepare(windows);
  batch.dropout = dropout;
  reserve_.resize(rnnkit::reserve_bytes<float>(config_, batch));
  throw_if_failed(rnnkit::forward_training<float>(
      config_, batch, rnn_params(), {x_.data()}, {y_.data()}, reserve_,
      workspace_for(batch, Pass::kForwardTraining), runtime_));
  const double bits = score(windows);

  // The gradient of a softmax's cross-entropy is its probabilities less one at the target.
  const Index rows = x_.cols();
  Eigen::MatrixXf& logit_grads = probabilities_;
  for (Index row = 0; row < rows; ++row) logit_grads(target_of(windows, row), row) -= 1;
  logit_grads *= 1 / (static_cast<float>(rows) * std::log(2.0F));
  view(gradient_, output_weight_).noalias() = logit_grads * y_.transpose();
  view(gradient_, output_bias_) = logit_grads.rowwise().sum();
  dy_.noalias() = view(params_, output_weight_).transpose() * logit_grads;

  constexpr auto kWrite = rnnkit::GradReq::kWrite;
  dx_.resizeLike(x_);
  rnnkit::InputGrads<float> input_grads;
  input_grads.dx = {dx_.data(), kWrite};
  throw_if_failed(rnnkit::backward<float>(config_, batch, rnn_params(), x_.data(), {dy_.data()},
                                          input_grads, {gradient_.data(), rnn_count_, kWrite},
                                          reserve_, workspace_for(batch, Pass::kBackward),
                                          runtime_));

  auto embedding_grads = view(gradient_, embedding_);
  embedding_grads.setZero();
  for (Index row = 0; row < rows; ++row) embedding_grads.col(windows(row)) += dx_.col(row);
  return bits;
}

void Model::embed(const Eigen::Ref<const Windows>& tokens, Eigen::MatrixXf& x) const {
  x.resize(config_.input_size, tokens.size());
  Index row = 0;
  for (const Token token : tokens.reshaped()) x.col(row++) = view(params_, embedding_).col(token);
}

void Model::predict(const Eigen::MatrixXf& y, Eigen::MatrixXf& probabilities,
                    float temperature) const {
  probabilities.noalias() = view(params_, output_weight_) * y;
  for (auto column : probabilities.colwise()) {
    column += view(params_, output_bias_);
    column = ((column.array() - column.maxCoeff()) / temperature).max(kMinLogit).exp();
    column /= column.sum();
  }
}

rnnkit::Batch Model::prepare(const Windows& windows) {
  const auto inputs = inputs_of(windows);
  embed(inputs, x_);
  y_.resize(config_.hidden_size, inputs.size());
  return {inputs.cols(), inputs.rows()};
}

double Model::score(const Windows& windows) {
  predict(y_, probabilities_);
  double bits = 0;
  for (Index row = 0; row < y_.cols(); ++row) {
    bits -= std::log2(probabilities_(target_of(windows, row), row));
  }
  return bits / static_cast<double>(y_.cols());
}

rnnkit::Workspace Model::workspace_for(const rnnkit::Batch& batch, Pass pass) {
  const std::size_t bytes = rnnkit::workspace_bytes<float>(config_, batch, pass);
  workspace_.resize(std::max(workspace_.size(), bytes));
  return workspace_;
}

}  // namespace char_lm
