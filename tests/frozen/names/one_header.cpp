// <rnnkit/rnnkit.hpp> alone has the calls' definitions, param_map and the version. This file is
// only checked for errors, which instantiates the kernels but generates no code for them.
#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(float);
RNNKIT_INSTANTIATE(double);

static_assert(RNNKIT_VERSION >= 10000);

void open_forget_gate(const rnnkit::Config& config, rnnkit::Span<float> weights) {
  rnnkit::param_map<float>(config, weights, 0, 0, rnnkit::Param::kInputBias, rnnkit::Gate::kForget)
      .setOnes();
}
