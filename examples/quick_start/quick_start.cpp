#include <cstdio>
#include <vector>

#include <rnnkit/rnnkit.hpp>

int main() {
  constexpr rnnkit::Index kSteps = 100, kSequences = 8, kInputSize = 32, kHiddenSize = 128;
  const rnnkit::Config config{rnnkit::Cell::kLstm, kInputSize, kHiddenSize};
  const rnnkit::Batch batch{kSteps, kSequences};

  // All the memory is yours. The weights are one array, in cuDNN's layout.
  std::vector<float> weights(rnnkit::param_count(config));
  std::vector<float> x(kSteps * kSequences * kInputSize, 1.0F);
  std::vector<float> y(kSteps * kSequences * kHiddenSize);
  std::vector<std::byte> workspace(
      rnnkit::workspace_bytes<float>(config, batch, rnnkit::Pass::kInference));

  rnnkit::Status status = rnnkit::init_params<float>(config, weights, /*seed=*/1);
  if (status.ok()) {
    status =
        rnnkit::forward_inference<float>(config, batch, weights, {x.data()}, {y.data()}, workspace);
  }
  if (!status.ok()) {
    std::fprintf(stderr, "%s\n", status.message());
    return 1;
  }
  std::printf("last output: %.3f\n", y.back());
}
