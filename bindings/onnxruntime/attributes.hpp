// The attributes of an LSTM, GRU or RNN node, and the Config that they stand for.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <cstdint>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include <rnnkit/config.hpp>

namespace provider {

/// All but the activations' names, which a kernel cannot read.
struct Attributes {
  explicit Attributes(const Ort::ConstNode& node);
  explicit Attributes(const Ort::ConstKernelInfo& info);

  auto tied() const {
    return std::tie(op, name, direction, hidden_size, layout, input_forget, linear_before_reset,
                    alphas, betas);
  }
  bool operator<(const Attributes& other) const { return tied() < other.tied(); }

  std::string op;
  std::string name;
  std::string direction = "forward";
  std::int64_t hidden_size = 0;  ///< 0 if it is left to the weights.
  std::int64_t layout = 0;
  std::int64_t input_forget = 0;
  std::int64_t linear_before_reset = 0;
  float clip = std::numeric_limits<float>::infinity();
  std::vector<float> alphas;
  std::vector<float> betas;

 private:
  template <class Source>
  void read(const Source& source);
};

using Activations = std::vector<std::string>;

Activations activations_of(const Ort::ConstNode& node);

/// Its sizes are 1 until the weights are known. Throws the reason if rnnkit cannot run the node as
/// ONNX Runtime would.
rnnkit::Config config_for(const Attributes& attributes, const Activations& activations,
                          rnnkit::Precision precision);

}  // namespace provider
