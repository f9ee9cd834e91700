#include "kernel_sets/sets.hpp"

namespace rnnkit::test {

Floats infer_with_every_kernel(const Config& config, const Floats& weights, const Floats& x) {
  const Batch batch{static_cast<Index>(x.size()) / config.input_size, 1};
  Floats y(static_cast<std::size_t>(batch.seq_length * config.hidden_size));
  Bytes workspace(workspace_bytes<float>(config, batch, Pass::kInference));
  EXPECT_TRUE(forward_inference<float>(config, batch, weights, {x}, {y}, workspace).ok());
  return y;
}

Floats gradient_with_every_kernel(Gru& gru, Isa isa) { return gru.gradient<KernelSet<>>(isa); }

Bytes pack_with_every_kernel(const Gru& gru, Precision precision) {
  Bytes packed(prepacked_bytes<float>(gru.config, precision));
  EXPECT_TRUE(prepack<float>(gru.config, gru.weights, packed, precision).ok());
  return packed;
}

}  // namespace rnnkit::test
