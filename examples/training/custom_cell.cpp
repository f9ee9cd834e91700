// Defines a cell, trains it to repeat its input one step late, saves it, and streams from the file.
#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

#include <rnnkit/cell.hpp>
#include <rnnkit/safetensors.hpp>
#include <rnnkit/stream.hpp>

#include "require.hpp"

namespace {

/// f  = sigmoid(W x + b + R h)
/// n  = tanh(g layer_norm(W' x + b' + R' (f h)))
/// h' = (1 - f) h + f n
void one_gate(rnnkit::CellBuilder& cell) {
  using rnnkit::Value;
  const rnnkit::Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value wx = cell.product("w_x", cell.x(), 2 * units);
  const auto [xf, xn] = (wx + cell.vector("b", 2 * units)).split<2>();
  const Value f = sigmoid(xf + cell.product("w_f", h, units));
  const Value candidate = layer_norm(xn + cell.product("w_n", f * h, units));
  const Value n = tanh(cell.vector("gain", units, /*initial=*/1) * candidate);
  cell.update(h, (1 - f) * h + f * n);
}

}  // namespace

int main() {
  using rnnkit::Pass;
  constexpr std::size_t kSteps = 20, kSequences = 16, kUnits = 16, kRows = kSteps * kSequences;

  rnnkit::Config config{rnnkit::Cell::kCustom, /*input_size=*/1, kUnits};
  require(rnnkit::CustomCell::define(config, one_gate));
  std::vector<float> weights(param_count(config)), gradient(weights.size());
  require(rnnkit::init_params<float>(config, weights, /*seed=*/1));

  const rnnkit::Batch batch{kSteps, kSequences};
  std::vector<std::byte> reserve(rnnkit::reserve_bytes<float>(config, batch));
  std::vector<std::byte> workspace(
      std::max(rnnkit::workspace_bytes<float>(config, batch, Pass::kForwardTraining),
               rnnkit::workspace_bytes<float>(config, batch, Pass::kBackward)));
  std::vector<float> x(kRows), y(kRows * kUnits), dy(y.size());
  std::mt19937 random;

  // Train the first unit by gradient descent on its mean squared error.
  for (int round = 0; round < 2000; ++round) {
    for (float& value : x) value = random() % 2 ? 0.5F : -0.5F;
    require(rnnkit::forward_training<float>(config, batch, weights, {x}, {y}, reserve, workspace));
    for (std::size_t row = kSequences; row < kRows; ++row)
      dy[row * kUnits] = 2 * (y[row * kUnits] - x[row - kSequences]) / kRows;
    require(rnnkit::backward<float>(config, batch, weights, x, {dy}, {},
                                    {gradient.data(), gradient.size(), rnnkit::GradReq::kWrite},
                                    reserve, workspace));
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] -= 0.2F * gradient[i];
  }

  // The file holds the equations too, so the program that loads it needs no definition.
  require(rnnkit::save_model<float>("one_gate.safetensors", config, weights));
  require(rnnkit::load_model("one_gate.safetensors", config, rnnkit::CustomCell{}, weights));

  rnnkit::Stream<float> stream;
  require(stream.open(config, weights));
  for (const float input : {0.5F, -0.5F, -0.5F, 0.5F, 0.5F, -0.5F}) {
    stream.process(&input, y.data());
    std::printf("in %4.1f, out %4.1f\n", input, y[0]);
  }
}
