// Trains a bidirectional LSTM of two layers, with dropout, on sequences of different lengths. At
// each step it must give the sum of the inputs just before and just after, which takes both
// directions.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

#include <rnnkit/rnnkit.hpp>

#include "require.hpp"

int main() {
  using rnnkit::Pass;
  constexpr std::size_t kMaxSteps = 20, kSequences = 16, kUnits = 32;
  constexpr std::size_t kRows = kMaxSteps * kSequences, kWidth = 2 * kUnits;
  const rnnkit::Config config{rnnkit::Cell::kLstm, /*input_size=*/1, kUnits, /*num_layers=*/2,
                              rnnkit::Direction::kBidirectional};
  std::vector<float> weights(param_count(config)), gradient(weights.size());
  require(rnnkit::init_params<float>(config, weights, /*seed=*/1));

  // Size the buffers once, for the largest batch. Lengths and dropout need no more room.
  rnnkit::Batch batch{kMaxSteps, kSequences};
  std::vector<std::byte> reserve(rnnkit::reserve_bytes<float>(config, batch));
  std::vector<std::byte> workspace(
      std::max({rnnkit::workspace_bytes<float>(config, batch, Pass::kForwardTraining),
                rnnkit::workspace_bytes<float>(config, batch, Pass::kBackward),
                rnnkit::workspace_bytes<float>(config, batch, Pass::kInference)}));

  // x is [T, N, 1]. y is [T, N, 2 H]: the forward direction's h, then the reverse direction's.
  std::vector<float> x(kRows), y(kRows * kWidth), dy(y.size());
  std::vector<std::int32_t> lengths(kSequences);
  batch.lengths = lengths.data();
  std::mt19937 random;

  const auto draw_batch = [&] {
    for (std::int32_t& length : lengths) length = static_cast<int>(1 + random() % kMaxSteps);
    for (float& value : x) value = random() % 2 ? 0.25F : -0.25F;
  };

  // Returns the mean squared error, and fills dy with its gradient. The prediction is the sum of
  // the first unit of each direction.
  const auto find_loss = [&] {
    float loss = 0, rows = 0;
    for (const std::int32_t length : lengths) rows += static_cast<float>(length);
    for (std::size_t n = 0; n < kSequences; ++n) {
      const auto length = static_cast<std::size_t>(lengths[n]);
      for (std::size_t t = 0; t < length; ++t) {
        const std::size_t row = t * kSequences + n;
        const float before = t > 0 ? x[row - kSequences] : 0;
        const float after = t + 1 < length ? x[row + kSequences] : 0;
        const float error = y[row * kWidth] + y[row * kWidth + kUnits] - (before + after);
        dy[row * kWidth] = dy[row * kWidth + kUnits] = 2 * error / rows;
        loss += error * error / rows;
      }
    }
    return loss;
  };

  std::vector<float> velocity(weights.size());
  for (std::uint64_t step = 0; step < 1000; ++step) {
    draw_batch();
    batch.dropout = {/*drop_rate=*/0.1, /*mask_seed=*/step};  // A new seed gives a new mask.
    require(rnnkit::forward_training<float>(config, batch, weights, {x}, {y}, reserve, workspace));
    find_loss();
    require(rnnkit::backward<float>(config, batch, weights, x, {dy}, /*input_grads=*/{},
                                    {gradient.data(), gradient.size(), rnnkit::GradReq::kWrite},
                                    reserve, workspace));
    for (std::size_t i = 0; i < weights.size(); ++i) {  // Gradient descent with momentum.
      velocity[i] = 0.9F * velocity[i] + gradient[i];
      weights[i] -= 0.3F * velocity[i];
    }
  }

  // Inference ignores the dropout. To predict zero would give a loss of about 0.11.
  draw_batch();
  require(rnnkit::forward_inference<float>(config, batch, weights, {x}, {y}, workspace));
  std::printf("loss on a new batch: %.4f\n", find_loss());
}
