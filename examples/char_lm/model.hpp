// A character language model: an embedding, rnnkit's recurrent layers, and a softmax.
#pragma once

#include <Eigen/Core>

#include <cstddef>
#include <random>
#include <stdexcept>
#include <vector>

#include <rnnkit/api.hpp>

#include "corpus.hpp"

namespace char_lm {

inline void throw_if_failed(const rnnkit::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// All parameters lie in one flat vector, and their gradient in another like it, so an optimiser or
/// a reduction between processes need not know the model. Activations have a column a character.
class Model {
 public:
  /// config.input_size is the width of the embedding.
  Model(const rnnkit::Config& config, Index alphabet_size, rnnkit::Runtime runtime,
        std::mt19937& random);

  /// The mean cross-entropy in bits a character, with each window starting from a zero state.
  double loss(const Windows& windows);

  /// The same, and overwrites gradient() with the gradient of that loss.
  double loss_and_gradient(const Windows& windows, const rnnkit::Dropout& dropout = {});

  Eigen::VectorXf& params() { return params_; }
  Eigen::VectorXf& gradient() { return gradient_; }

  const rnnkit::Config& config() const { return config_; }
  rnnkit::Runtime runtime() const { return runtime_; }
  rnnkit::Params<float> rnn_params() const { return {params_.data(), rnn_count_}; }

  /// Looks up a column of x for each token, in storage order.
  void embed(const Eigen::Ref<const Windows>& tokens, Eigen::MatrixXf& x) const;

  /// Turns each column of y into the probabilities of the next token. A temperature below 1
  /// favours the likely ones.
  void predict(const Eigen::MatrixXf& y, Eigen::MatrixXf& probabilities,
               float temperature = 1) const;

 private:
  /// Fills x_, and sizes y_.
  rnnkit::Batch prepare(const Windows& windows);
  /// Fills probabilities_ from y_, and returns the loss.
  double score(const Windows& windows);
  rnnkit::Workspace workspace_for(const rnnkit::Batch& batch, rnnkit::Pass pass);

  rnnkit::Config config_;
  rnnkit::Runtime runtime_;
  std::size_t rnn_count_;  ///< rnnkit's parameters come first, then these column-major blocks.
  rnnkit::Block embedding_;
  rnnkit::Block output_weight_;
  rnnkit::Block output_bias_;
  Eigen::VectorXf params_;
  Eigen::VectorXf gradient_;

  Eigen::MatrixXf x_, y_, probabilities_, dx_, dy_;
  std::vector<std::byte> workspace_;
  std::vector<std::byte> reserve_;
};

}  // namespace char_lm
