// A neural guitar amplifier: one small LSTM and a dense output, sample by sample.
//
//   c++ -std=c++17 -O2 -I rnnkit/include -I /usr/include/eigen3 amp.cpp
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include <Eigen/Core>

#include <rnnkit/stream.hpp>

namespace {

// The program compiles these kernels, for every instruction set, and no others.
using FloatLstm = rnnkit::KernelSet<rnnkit::Cell::kLstm, rnnkit::Precision::kFull>;

constexpr int kUnits = 16, kBlock = 64;

struct Amp {
  /// The audio callback. It allocates nothing, and takes any number of samples.
  void process(float* samples, int count) noexcept {
    for (int first = 0; first < count; first += kBlock) {
      const int steps = std::min(count - first, kBlock);
      if (!lstm.process(samples + first, h.data(), steps)) return;
      auto output = Eigen::RowVectorXf::Map(samples + first, steps).setConstant(dense_bias);
      output.noalias() += dense * h.leftCols(steps);
    }
  }

  rnnkit::Stream<float, FloatLstm> lstm;
  Eigen::RowVector<float, kUnits> dense;
  float dense_bias = 0;
  Eigen::Matrix<float, kUnits, kBlock> h;  // A column for each step.
};

}  // namespace

int main() {
  // Seeded weights stand in for trained ones, which docs/model-files.md shows how to load.
  const rnnkit::Config config{rnnkit::Cell::kLstm, 1, kUnits};
  std::vector<float> weights(rnnkit::param_count(config));
  Amp amp;
  amp.dense.fill(0.25F);
  rnnkit::Status status = rnnkit::init_params<float>(config, weights, /*seed=*/1);
  if (status.ok()) status = amp.lstm.open(config, weights);
  if (!status.ok()) {
    std::fprintf(stderr, "%s\n", status.message());
    return 1;
  }

  // A tenth of a second of a 110 Hz tone at 48 kHz, in callbacks of 100 samples.
  constexpr int kSamples = 4800, kCallback = 100;
  std::vector<float> samples(kSamples);
  float phase = 0;
  for (float& sample : samples) sample = std::sin(++phase * 0.0144F);
  for (int first = 0; first < kSamples; first += kCallback)
    amp.process(samples.data() + first, kCallback);

  std::printf("last output: %.4f\n", samples.back());
}
