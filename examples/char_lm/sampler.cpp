#include "sampler.hpp"

#include <cstddef>
#include <vector>

namespace char_lm {
namespace {

constexpr float kTemperature = 0.7F;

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
  rnnkit::Batch one_step{1, 1};
  MaskSource masks;
  masks.expect(model.layers(), one_step);
  std::vector<std::byte> workspace(
      rnnkit::workspace_bytes<float>(config, one_step, rnnkit::Pass::kPrepacked));

  // Each state is updated in place. A cell that has no c ignores it.
  std::vector<Eigen::MatrixXf> states(static_cast<std::size_t>(model.layers().kind->states),
                                      Eigen::MatrixXf::Zero(config.hidden_size, config.num_layers));
  std::vector<rnnkit::State<float>> next;
  next.reserve(states.size());
  for (Eigen::MatrixXf& state : states) next.push_back(sized<rnnkit::State<float>>(state));
  const std::vector<rnnkit::State<const float>> last(next.begin(), next.end());
  const std::size_t more = states.size() - 2;

  Eigen::MatrixXf x, y = Eigen::MatrixXf::Zero(config.hidden_size, 1), probabilities;
  const auto feed = [&](Token token) {
    model.embed(Eigen::Map<const Windows>(&token, 1, 1), x);
    throw_if_failed(rnnkit::forward_prepacked<float>(
        config, one_step, weights, {x.data(), last[0], last[1], {last.data() + 2, more}},
        {sized<rnnkit::Sequence<float>>(y), next[0], next[1], {next.data() + 2, more}}, workspace,
        model.runtime()));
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
