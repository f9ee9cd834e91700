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

auto inputs_of(const Windows& windows) { return windows.leftCols(windows.cols() - 1); }

/// The token that follows the given row of x. Row r of x itself is windows(r).
Token target_of(const Windows& windows, Index row) { return windows(row + windows.rows()); }

}  // namespace

Model::Model(const Layers& layers, Index alphabet_size, rnnkit::Runtime runtime)
    : layers_(layers),
      runtime_(runtime),
      rnn_count_(rnnkit::param_count(config())),
      embedding_{static_cast<Index>(rnn_count_), config().input_size, alphabet_size},
      output_weight_{end_of(embedding_), alphabet_size, config().hidden_size},
      output_bias_{end_of(output_weight_), alphabet_size, 1},
      params_(Eigen::VectorXf::Zero(end_of(output_bias_))),
      gradient_(params_) {}

Model::Model(const Layers& layers, Index alphabet_size, rnnkit::Runtime runtime,
             std::mt19937& random)
    : Model(layers, alphabet_size, runtime) {
  const auto seed = random();
  masks_ = MaskSource(seed);
  throw_if_failed(rnnkit::init_params<float>(config(), {params_.data(), rnn_count_}, seed));
  // Embeddings are uniform within 1, and the output layer within 1 / sqrt(H).
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (float& param : params_.tail(params_.size() - embedding_.offset)) param = uniform(random);
  params_.tail(params_.size() - output_weight_.offset) /=
      std::sqrt(static_cast<float>(config().hidden_size));
}

double Model::loss(const Windows& windows) {
  rnnkit::Batch batch = prepare(windows);
  masks_.expect(layers_, batch);
  throw_if_failed(rnnkit::forward_inference<float>(
      config(), batch, rnn_params(), {x_.data()}, {sized<rnnkit::Sequence<float>>(y_)},
      workspace_for(batch, Pass::kInference), runtime_));
  return score(windows);
}

double Model::loss_and_gradient(const Windows& windows, const rnnkit::Dropout& dropout) {
  rnnkit::Batch batch = prepare(windows);
  batch.dropout = dropout;
  masks_.draw(layers_, batch);
  reserve_.resize(rnnkit::reserve_bytes<float>(config(), batch));
  throw_if_failed(rnnkit::forward_training<float>(
      config(), batch, rnn_params(), {x_.data()}, {sized<rnnkit::Sequence<float>>(y_)}, reserve_,
      workspace_for(batch, Pass::kForwardTraining), runtime_));
  const double bits = score(windows);

  // The gradient of a softmax's cross-entropy is its probabilities less one at the target.
  const Index rows = x_.cols();
  Eigen::MatrixXf& logit_grads = probabilities_;
  for (Index row = 0; row < rows; ++row) logit_grads(target_of(windows, row), row) -= 1;
  logit_grads *= 1 / (static_cast<float>(rows) * std::log(2.0F));
  view(gradient_, output_weight_).noalias() = logit_grads * y_.transpose();
  view(gradient_, output_bias_) = logit_grads.rowwise().sum();
  dy_.noalias() = output_weight().transpose() * logit_grads;

  constexpr auto kWrite = rnnkit::GradReq::kWrite;
  dx_.resizeLike(x_);
  rnnkit::InputGrads<float> input_grads;
  input_grads.dx = {dx_.data(), kWrite};
  throw_if_failed(rnnkit::backward<float>(config(), batch, rnn_params(), x_.data(), {dy_.data()},
                                          input_grads, {gradient_.data(), rnn_count_, kWrite},
                                          reserve_, workspace_for(batch, Pass::kBackward),
                                          runtime_));

  auto embedding_grads = view(gradient_, embedding_);
  embedding_grads.setZero();
  for (Index row = 0; row < rows; ++row) embedding_grads.col(windows(row)) += dx_.col(row);
  return bits;
}

void Model::embed(const Eigen::Ref<const Windows>& tokens, Eigen::MatrixXf& x) const {
  x.resize(config().input_size, tokens.size());
  Index row = 0;
  for (const Token token : tokens.reshaped()) x.col(row++) = embedding().col(token);
}

void Model::predict(const Eigen::MatrixXf& y, Eigen::MatrixXf& probabilities,
                    float temperature) const {
  probabilities.noalias() = output_weight() * y;
  for (auto column : probabilities.colwise()) {
    column += output_bias();
    column = ((column.array() - column.maxCoeff()) / temperature).max(kMinLogit).exp();
    column /= column.sum();
  }
}

rnnkit::Batch Model::prepare(const Windows& windows) {
  const auto inputs = inputs_of(windows);
  embed(inputs, x_);
  y_.resize(config().hidden_size, inputs.size());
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
  const std::size_t bytes = rnnkit::workspace_bytes<float>(config(), batch, pass);
  workspace_.resize(std::max(workspace_.size(), bytes));
  return workspace_;
}

}  // namespace char_lm
