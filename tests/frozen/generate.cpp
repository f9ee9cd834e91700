// Made data/ from the headers of release 1.0.0; docs/testing.md has the command. It takes the
// directory to write to, and needs AVX2.
#include <iostream>

#include "records.hpp"

namespace rnnkit::frozen {
namespace {

constexpr Isa kIsa = Isa::kAvx2;

/// Each small case takes the start of these, so each is as long as the longest that is wanted.
Tensors<double> shared_inputs() {
  Tensors<double> shared;
  for (const Case& which : small_cases()) {
    for (const auto& [key, values] : drawn_inputs<double>(which)) {
      if (values.size() > shared[key].size()) shared[key] = values;
    }
  }
  return shared;
}

template <class T>
void write_results(const std::string& directory, const Tensors<double>& shared) {
  Records results;
  for (const Case& which : small_cases()) {
    results[which.name] = to_words(run_training(which, inputs_from<T>(shared, which), kIsa));
  }
  write_records(directory, kScalarName<T>, results);

  Records hashes;
  for (const Case& which : large_cases()) {
    hashes[which.name] = to_hashes(run_training(which, drawn_inputs<T>(which), kIsa));
  }
  write_records(directory, std::string(kScalarName<T>) + "_hashes", hashes);
}

void write_all(const std::string& directory) {
  const Tensors<double> shared = shared_inputs();
  write_records(directory, "inputs", {{"shared", to_words(shared)}});
  write_results<float>(directory, shared);
  write_results<double>(directory, shared);

  for (const Precision precision : {Precision::kFloat16, Precision::kBFloat16, Precision::kInt8}) {
    Records outputs;
    for (const Case& which : small_cases()) {
      const Tensors<float> in = inputs_from<float>(shared, which);
      outputs[which.name] = to_words(run_prepacked(which, in, kIsa, precision));
    }
    write_records(directory, name(precision), outputs);
  }
}

}  // namespace
}  // namespace rnnkit::frozen

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): it should end the program.
  if (argc != 2 || RNNKIT_VERSION != 10000) {
    std::cerr << "Build this against release 1.0.0, and give it a directory to write to.\n";
    return 2;
  }
  rnnkit::frozen::write_all(argv[1]);
}
