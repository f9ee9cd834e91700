#include "sampler.hpp"

#include <cstddef>
#include <vector>

namespace char_lm {
namespace {

constexpr float kTemperature = 0.7F;
constexpr rnnkit::Batch kOneStep{1, 1};

Token draw(const Eigen::MatrixXf& probabilities, std::mt19937& random) {
  const float* first = probabilities.data();
  return static_cast<Token>(
      std::discrete_distribution<>(first, first + probabilities.size())(random));
}

}  // namespace

std::string sample(const Model& model, const std::string& alphabet, const Windows& prompt,
                   Index length, std::mt19937& random) {
  const rnnkit::Config& config = model.config();
  std::vector<std::byte> weights(rnnkit::prepacked_bytes<float>(config));
  throw_if_failed(rnnkit::prepack<float>(config, model.rnn_params(), weights));
  std::vector<std::byte> workspace(
      rnnkit::workspace_bytes<float>(config, kOneStep, rnnkit::Pass::kPrepacked));

  Eigen::MatrixXf h = Eigen::MatrixXf::Zero(config.hidden_size, config.num_layers);
  Eigen::MatrixXf c = h;
  Eigen::MatrixXf x, y(config.hidden_size, 1), probabilities;
  // The state is updated in place: hy may be hx, and cy may be cx.
  const auto feed = [&](Token token) {
    model.embed(Eigen::Map<const Windows>(&token, 1, 1), x);
    throw_if_failed(rnnkit::forward_prepacked<float>(
        config, kOneStep, weights, {x.data(), h.data(), c.data()}, {y.data(), h.data(), c.data()},
        workspace, model.runtime()));
  };

  for (const Token token : prompt.reshaped()) feed(token);
  std::string text;
  for (Index i = 0; i < length; ++i) {
    model.predict(y, probabilities, kTemperature);
    const Token token = draw(probabilities, random);
    text.push_back(alphabet[token]);
    feed(token);
  }
  return text;
}

}  // namespace char_lm
