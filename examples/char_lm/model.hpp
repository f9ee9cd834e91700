// A character language model: an embedding, rnnkit's recurrent layers, and a softmax.
#pragma once

#include <Eigen/Core>

#include <cstddef>
#include <random>
#include <vector>

#include <rnnkit/api.hpp>

#include "cell_kinds.hpp"
#include "corpus.hpp"
#include "errors.hpp"
#include "masks.hpp"

namespace char_lm {

/// A view that knows its size, so that a call checks it: a file may hold a cell of any width.
template <class View>
View sized(Eigen::MatrixXf& matrix) {
  View result(matrix.data());
  result.size = static_cast<std::size_t>(matrix.size());
  return result;
}

template <class Vector>
auto view(Vector& flat, const rnnkit::Block& block) {
  return Eigen::MatrixXf::Map(flat.data() + block.offset, block.rows, block.cols);
}

/// All parameters lie in one flat vector, and their gradient in another like it, so an optimiser or
/// a reduction between processes need not know the model. Activations have a column a character.
class Model {
 public:
  /// The layers' input size is the width of the embedding. The parameters are zero.
  Model(const Layers& layers, Index alphabet_size, rnnkit::Runtime runtime);

  /// With random parameters.
  Model(const Layers& layers, Index alphabet_size, rnnkit::Runtime runtime, std::mt19937& random);

  /// The mean cross-entropy in bits a character, with each window starting from a zero state.
  double loss(const Windows& windows);

  /// The same, and overwrites gradient() with the gradient of that loss.
  double loss_and_gradient(const Windows& windows, const rnnkit::Dropout& dropout = {});

  Eigen::VectorXf& params() { return params_; }
  Eigen::VectorXf& gradient() { return gradient_; }

  // Parts of params(). The embedding has a column a token, and the others a row.
  auto embedding() { return view(params_, embedding_); }
  auto embedding() const { return view(params_, embedding_); }
  auto output_weight() { return view(params_, output_weight_); }
  auto output_weight() const { return view(params_, output_weight_); }
  auto output_bias() { return view(params_, output_bias_); }
  auto output_bias() const { return view(params_, output_bias_); }

  const Layers& layers() const { return layers_; }
  const rnnkit::Config& config() const { return layers_.config; }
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

  Layers layers_;
  rnnkit::Runtime runtime_;
  std::size_t rnn_count_;  ///< rnnkit's parameters come first, then these column-major blocks.
  rnnkit::Block embedding_;
  rnnkit::Block output_weight_;
  rnnkit::Block output_bias_;
  Eigen::VectorXf params_;
  Eigen::VectorXf gradient_;

  MaskSource masks_;
  Eigen::MatrixXf x_, y_, probabilities_, dx_, dy_;
  std::vector<std::byte> workspace_;
  std::vector<std::byte> reserve_;
};

}  // namespace char_lm
