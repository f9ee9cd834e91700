#include "weights.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <rnnkit/api.hpp>
#include <rnnkit/safetensors.hpp>

namespace vad {
namespace {

std::string describe(const Weights::Shape& shape) {
  std::string text;
  for (const rnnkit::Index axis : shape) text += (text.empty() ? "" : ",") + std::to_string(axis);
  return '[' + text + ']';
}

}  // namespace

std::vector<float> Weights::read(const std::string& name, const Shape& shape) const {
  rnnkit::FileTensor<float> tensor;
  const rnnkit::Status status = rnnkit::load_tensor(path_, name, tensor);
  require(status.ok(), status.message());
  require(tensor.shape == shape,
          name + " is " + describe(tensor.shape) + ", not " + describe(shape));
  require_finite(name, tensor.values);
  return std::move(tensor.values);
}

std::vector<float> Weights::read_lstm(const std::string& prefix,
                                      const rnnkit::Config& config) const {
  rnnkit::Config found;
  std::vector<float> flat;
  const rnnkit::Status status = rnnkit::load_model(path_, found, flat, {prefix, config.cell});
  require(status.ok(), status.message());
  require(rnnkit::check_format(found, rnnkit::Format::kPyTorch).ok() &&
              found.input_size == config.input_size && found.hidden_size == config.hidden_size &&
              flat.size() == rnnkit::param_count(config),
          prefix + " is not one plain LSTM layer, with biases, of " +
              std::to_string(config.input_size) + " inputs and " +
              std::to_string(config.hidden_size) + " units");
  require_finite(prefix, flat);
  return flat;
}

void Weights::require(bool condition, const std::string& cause) const {
  if (!condition) throw std::runtime_error(path_ + ": " + cause);
}

void Weights::require_finite(const std::string& name, const std::vector<float>& values) const {
  require(std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); }),
          name + " holds a value that is not finite");
}

}  // namespace vad
