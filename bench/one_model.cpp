// Runs one prepacked LSTM, for targets where Google Benchmark is not to hand: see targets.sh.
// Takes an instruction set, a precision, H, N, T and the seconds of a turn. Prints a call's
// seconds.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <rnnkit/rnnkit.hpp>

#include "timing.hpp"

int main(int count, char** arguments) {
  using rnnkit::Precision;
  if (count != 7) return EXIT_FAILURE;
  const auto number = [&](int index) { return rnnkit::Index{std::stoi(arguments[index])}; };
  rnnkit::Runtime runtime;
  if (arguments[1] == std::string("portable")) runtime.isa = rnnkit::Isa::kPortable;
  rnnkit::Config config{rnnkit::Cell::kLstm, number(3), number(3)};
  for (const Precision each : {Precision::kFloat16, Precision::kInt16, Precision::kInt8}) {
    if (arguments[2] == std::string(name(each))) config.precision = each;
  }
  const rnnkit::Batch batch{number(5), number(4)};

  std::vector<float> weights(param_count(config));
  const auto values =
      static_cast<std::size_t>(batch.seq_length * batch.batch_size * config.input_size);
  std::vector<float> x(values, 0.5F), y(values);
  std::vector<std::byte> packed(rnnkit::prepacked_bytes<float>(config));
  std::vector<std::byte> workspace(
      rnnkit::workspace_bytes<float>(config, batch, rnnkit::Pass::kPrepacked));
  rnnkit::Status status = rnnkit::init_params<float>(config, weights, 1);
  if (status.ok()) status = rnnkit::prepack<float>(config, weights, packed);
  const auto call = [&] {
    if (status.ok())
      status =
          rnnkit::forward_prepacked<float>(config, batch, packed, {x}, {y}, workspace, runtime);
  };
  const double seconds = bench::seconds_per_run(call, std::stod(arguments[6]));
  status.ok() ? std::printf("%.9f\n", seconds) : std::fprintf(stderr, "%s\n", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
