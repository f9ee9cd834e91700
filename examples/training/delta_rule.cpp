// Trains the values of a gated delta rule until its outputs are 1, and then runs it a step a call.
#include <cmath>
#include <cstdio>
#include <vector>

#include <rnnkit/scans.hpp>

#include "require.hpp"

int main() {
  using rnnkit::MatrixState, rnnkit::Pass;
  constexpr std::size_t kSteps = 50, kHeads = 2, kKeySize = 16, kValueSize = 8;
  constexpr std::size_t kKeys = kHeads * kKeySize, kValues = kHeads * kValueSize;
  MatrixState layer{kHeads, kKeySize, kValueSize, rnnkit::Decay::kPerHead,
                    rnnkit::Correction::kDelta};
  layer.unit_norm = true;
  const rnnkit::Batch batch{kSteps, 1};
  std::vector<float> k(kSteps * kKeys), log_decay(kSteps * kHeads, -0.1F);
  std::vector<float> v(kSteps * kValues), dv = v, y = v, dy = v;
  for (std::size_t i = 0; i < k.size(); ++i) k[i] = std::sin(static_cast<float>(i * i));
  const rnnkit::ScanInputs<MatrixState, float> inputs{k, k, v, log_decay};  // q is k.

  const auto workspace_for = [&](Pass pass) {
    return std::vector<std::byte>(rnnkit::scan_workspace_bytes<float>(layer, batch, pass));
  };
  auto forward = workspace_for(Pass::kForwardTraining), backward = workspace_for(Pass::kBackward);
  std::vector<std::byte> reserve(rnnkit::scan_reserve_bytes<float>(layer, batch));
  rnnkit::ScanGrads<MatrixState, float> grads;
  grads.v = {dv, rnnkit::GradReq::kWrite};
  for (int step = 0; step < 20; ++step) {  // The loss is half the sum of the squares of y - 1.
    require(rnnkit::scan_forward_training<float>(layer, batch, inputs, {y}, reserve, forward));
    for (std::size_t i = 0; i < y.size(); ++i) dy[i] = y[i] - 1;
    require(rnnkit::scan_backward<float>(layer, batch, inputs, {dy}, grads, reserve, backward));
    for (std::size_t i = 0; i < v.size(); ++i) v[i] -= 0.5F * dv[i];
  }

  std::vector<float> state(kKeys * kValueSize), out(kValues);
  for (std::size_t t = 0; t < kSteps; ++t) {
    rnnkit::ScanInputs<MatrixState, float> now{&k[t * kKeys], &k[t * kKeys], &v[t * kValues],
                                               &log_decay[t * kHeads]};
    now.state = state;
    require(rnnkit::scan_forward_inference<float>(layer, {1, 1}, now, {out, state}, forward));
  }
  std::printf("last output: %.3f\n", out[0]);
}
