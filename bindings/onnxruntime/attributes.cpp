#include "attributes.hpp"

#include <cctype>
#include <cstddef>
#include <map>

#include <rnnkit/rnnkit.hpp>

#include "errors.hpp"

namespace provider {
namespace {

using rnnkit::ActivationKind;

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

// Each leaves the value as it is if the node lacks the attribute.

template <class T>
void read_attribute(const Ort::ConstNode& node, const char* name, T& value) {
  Ort::ConstOpAttr attribute;
  if (!node.GetAttributeByName(name, attribute).IsOK() || !attribute) return;
  if constexpr (kIsList<T>) {
    Ort::ThrowOnError(attribute.GetValueArray(value));
  } else {
    Ort::ThrowOnError(attribute.GetValue(value));
  }
}

template <class T>
void read_attribute(const Ort::ConstKernelInfo& info, const char* name, T& value) try {
  if constexpr (kIsList<T>) {
    value = info.GetAttributes<typename T::value_type>(name);
  } else {
    value = info.GetAttribute<T>(name);
  }
} catch (const Ort::Exception&) {  // NOLINT(bugprone-empty-catch): the only way to ask.
}

struct Kind {
  ActivationKind kind;
  int arguments;     ///< Alpha, and then beta.
  bool has_default;  ///< One on which ONNX and ONNX Runtime's LSTM and GRU agree.
};

Kind kind_named(std::string name) {
  static const std::map<std::string, Kind> kinds = {
      {"sigmoid", {ActivationKind::kSigmoid, 0, true}},
      {"tanh", {ActivationKind::kTanh, 0, true}},
      {"relu", {ActivationKind::kRelu, 0, true}},
      {"affine", {ActivationKind::kAffine, 2, false}},
      {"leakyrelu", {ActivationKind::kLeakyRelu, 1, true}},
      {"thresholdedrelu", {ActivationKind::kThresholdedRelu, 1, false}},
      {"scaledtanh", {ActivationKind::kScaledTanh, 2, false}},
      {"hardsigmoid", {ActivationKind::kHardSigmoid, 2, true}},
      {"elu", {ActivationKind::kElu, 1, true}},
      {"softsign", {ActivationKind::kSoftsign, 0, true}},
      {"softplus", {ActivationKind::kSoftplus, 0, true}}};
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto found = kinds.find(name);
  if (found == kinds.end()) refuse("there is no activation " + name);
  return found->second;
}

void set_activations(const Attributes& node, const Activations& names, rnnkit::Config& config) {
  const bool is_vanilla = node.op == "RNN";
  const std::size_t directions = config.direction == rnnkit::Direction::kBidirectional ? 2 : 1;
  const std::size_t each = is_vanilla ? 1 : node.op == "GRU" ? 2 : 3;
  // The default for an RNN has two, whatever its direction.
  if (names.size() != directions * each && !(is_vanilla && names.size() == 2))
    refuse("it has " + std::to_string(names.size()) + " activations, not " +
           std::to_string(directions * each));

  std::size_t taken[2] = {};
  for (std::size_t index = 0; index < directions * each; ++index) {
    const Kind kind = kind_named(names[index]);
    rnnkit::Activation& activation = config.activations[index / each][index % each];
    activation.kind = kind.kind;
    for (int argument = 0; argument < kind.arguments; ++argument) {
      const std::vector<float>& values = argument == 0 ? node.alphas : node.betas;
      const std::size_t next = taken[argument]++;
      if (next < values.size()) {
        (argument == 0 ? activation.alpha : activation.beta) = values[next];
      } else if (is_vanilla || !kind.has_default) {
        refuse(names[index] +
               " lacks an argument, for which ONNX Runtime's default may not be ONNX's");
      }
    }
  }
}

}  // namespace

template <class Source>
void Attributes::read(const Source& source) {
  op = source.GetOperatorType();
  read_attribute(source, "direction", direction);
  read_attribute(source, "hidden_size", hidden_size);
  read_attribute(source, "layout", layout);
  read_attribute(source, "input_forget", input_forget);
  read_attribute(source, "linear_before_reset", linear_before_reset);
  read_attribute(source, "clip", clip);
  read_attribute(source, "activation_alpha", alphas);
  read_attribute(source, "activation_beta", betas);
}

Attributes::Attributes(const Ort::ConstNode& node) : name(node.GetName()) { read(node); }
Attributes::Attributes(const Ort::ConstKernelInfo& info) : name(info.GetNodeName()) { read(info); }

Activations activations_of(const Ort::ConstNode& node) {
  Activations names;
  read_attribute(node, "activations", names);
  return names;
}

rnnkit::Config config_for(const Attributes& attributes, const Activations& activations,
                          rnnkit::Precision precision) {
  using rnnkit::Cell;
  using rnnkit::Direction;
  const std::string& op = attributes.op;
  rnnkit::Config config = {op == "LSTM"  ? Cell::kLstm
                           : op == "GRU" ? Cell::kGru
                                         : Cell::kRnnTanh,
                           1, 1};
  if (attributes.direction == "reverse") {
    config.direction = Direction::kReverse;
  } else if (attributes.direction == "bidirectional") {
    config.direction = Direction::kBidirectional;
  } else if (attributes.direction != "forward") {
    refuse("there is no direction " + attributes.direction);
  }
  if (attributes.layout != 0 && attributes.layout != 1) refuse("its layout is neither 0 nor 1");
  if (attributes.hidden_size != 0) config.hidden_size = attributes.hidden_size;
  config.coupled_gates = attributes.input_forget != 0;
  config.gru_reset_before = op == "GRU" && attributes.linear_before_reset == 0;
  // Exporters write the largest float for no clip, and a cell without one is faster.
  if (attributes.clip != std::numeric_limits<float>::max()) config.gate_clip = attributes.clip;
  config.precision = precision;
  if (!activations.empty()) set_activations(attributes, activations, config);
  const auto is_relu = [](const auto& f) { return f[0].kind == ActivationKind::kRelu; };
  if (op == "RNN" && is_relu(config.activations[0])) {
    if (config.direction != Direction::kBidirectional || is_relu(config.activations[1]))
      config.cell = Cell::kRnnRelu;
  }
  require(rnnkit::check<float>(config, {0, 0}, rnnkit::Pass::kInference));
  return config;
}

}  // namespace provider
