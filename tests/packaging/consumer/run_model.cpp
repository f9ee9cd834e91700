// A user's program, the same with the headers and with the compiled library. It streams two steps
// through the LSTM in a file, and prints the last output.
#include <cstdio>
#include <vector>

#include <rnnkit/safetensors.hpp>
#include <rnnkit/stream.hpp>

int main() {
  rnnkit::Config config;
  std::vector<float> weights;
  rnnkit::Stream<float, rnnkit::KernelSet<rnnkit::Cell::kLstm, rnnkit::Precision::kFull>> stream;
  rnnkit::Status status = rnnkit::load_model("lstm.safetensors", config, weights);
  if (status.ok()) status = stream.open(config, weights);
  const float x[] = {1, -1, 0.5F, 2};
  float y[6] = {};
  stream.process(x, y, 2);
  std::printf("%s%.6f %.6f %.6f\n", status.message(), y[3], y[4], y[5]);
}
