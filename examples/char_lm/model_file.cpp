#include "model_file.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

#include <rnnkit/safetensors.hpp>

namespace char_lm {
namespace {

using Tensor = rnnkit::FileTensor<float>;
using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr char kRnn[] = "rnn";
constexpr char kAlphabet[] = "alphabet";
constexpr char kCell[] = "cell";
constexpr char kEmbedding[] = "embedding.weight";
constexpr char kOutputWeight[] = "output.weight";
constexpr char kOutputBias[] = "output.bias";

Tensor to_tensor(const RowMajor& matrix) {
  return {{matrix.rows(), matrix.cols()}, {matrix.data(), matrix.data() + matrix.size()}};
}

Tensor to_tensor(const std::string& text) {
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  return {{static_cast<Index>(bytes.size())}, {bytes.begin(), bytes.end()}};
}

/// A vector has no `columns`.
RowMajor read_matrix(const std::string& path, const std::string& name, Index rows,
                     Index columns = 0) {
  Tensor tensor;
  throw_if_failed(rnnkit::load_tensor(path, name, tensor));
  std::vector<rnnkit::Index> shape{rows};
  if (columns > 0) shape.push_back(columns);
  if (tensor.shape != shape)
    throw std::runtime_error(name + " does not fit the alphabet and the recurrent layers");
  return RowMajor::Map(tensor.values.data(), rows, std::max(columns, Index{1}));
}

std::string read_bytes(const std::string& path, const std::string& name) {
  Tensor tensor;
  throw_if_failed(rnnkit::load_tensor(path, name, tensor));
  std::string bytes;
  for (const float value : tensor.values) {
    if (!(value >= 0 && value <= UCHAR_MAX) || value != std::floor(value))
      throw std::runtime_error("the " + name + " is not a list of bytes");
    bytes.push_back(static_cast<char>(static_cast<unsigned char>(value)));
  }
  return bytes;
}

std::string read_alphabet(const std::string& path) {
  std::string alphabet = read_bytes(path, kAlphabet);
  if (alphabet.empty() || std::set<char>(alphabet.begin(), alphabet.end()).size() < alphabet.size())
    throw std::runtime_error("the alphabet is not a list of distinct bytes");
  return alphabet;
}

LanguageModel read_model(const std::string& path, rnnkit::Runtime runtime) {
  std::vector<float> flat;
  const Layers layers = Layers::load(
      path, kRnn, [&] { return read_bytes(path, kCell); }, flat);
  const rnnkit::Config& config = layers.config;
  if (config.direction != rnnkit::Direction::kForward || config.projection_size != 0)
    throw std::runtime_error("the recurrent layers must run forward, with no projection");
  const std::string alphabet = read_alphabet(path);
  const auto tokens = static_cast<Index>(alphabet.size());

  Model model(layers, tokens, runtime);
  std::copy(flat.begin(), flat.end(), model.params().begin());
  model.embedding() = read_matrix(path, kEmbedding, tokens, config.input_size).transpose();
  model.output_weight() = read_matrix(path, kOutputWeight, tokens, config.hidden_size);
  model.output_bias() = read_matrix(path, kOutputBias, tokens);
  if (!model.params().allFinite()) throw std::runtime_error("a weight is not finite");
  return {std::move(model), alphabet};
}

}  // namespace

void save(const std::string& path, const LanguageModel& language) {
  const auto& [model, alphabet] = language;
  const auto tokens = static_cast<Index>(alphabet.size());
  rnnkit::SaveOptions<float> options{kRnn};
  options.tensors[kAlphabet] = to_tensor(alphabet);
  if (model.config().cell == rnnkit::Cell::kCustom)
    options.tensors[kCell] = to_tensor(std::string(model.layers().kind->name));
  options.tensors[kEmbedding] = to_tensor(model.embedding().transpose());
  options.tensors[kOutputWeight] = to_tensor(model.output_weight());
  options.tensors[kOutputBias] = {{tokens}, to_tensor(model.output_bias()).values};
  const rnnkit::Status status = save_model(path, model.config(), model.rnn_params(), options);
  if (!status.ok()) throw std::runtime_error("cannot save " + path + ": " + status.message());
}

LanguageModel load(const std::string& path, rnnkit::Runtime runtime) {
  try {
    return read_model(path, runtime);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot load " + path + ": " + error.what());
  }
}

}  // namespace char_lm
