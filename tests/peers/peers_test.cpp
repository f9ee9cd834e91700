// Replays what other frameworks computed, in float and double, with weights that go through
// import_params, or for a cell of cells.hpp through shipped_cells.hpp.
// cases.py writes the files; RNNKIT_PEER_CASES names a directory of fresh ones.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <iostream>
#include <limits>
#include <map>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "peers/shipped_cells.hpp"
#include "support/invoke.hpp"

namespace rnnkit::test {
namespace {

using nlohmann::json;
namespace fs = std::filesystem;

// Relative to a tensor's largest element, or to 1 if that is more.
constexpr double kFloatTolerance = 1e-5;
constexpr double kDoubleTolerance = 1e-13;

/// `names` are in the order of the enumeration.
template <class Enum>
Enum parse(const std::string& name, std::initializer_list<const char*> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument("unknown name " + name);
  return static_cast<Enum>(found - names.begin());
}

Activation parse_activation(const json& given) {
  Activation activation;
  activation.kind = parse<ActivationKind>(
      given.at("kind"), {"", "Sigmoid", "Tanh", "Relu", "Affine", "LeakyRelu", "ThresholdedRelu",
                         "ScaledTanh", "HardSigmoid", "Elu", "Softsign", "Softplus"});
  activation.alpha = given.value("alpha", activation.alpha);
  activation.beta = given.value("beta", activation.beta);
  return activation;
}

Config parse_config(const json& given) {
  const Cell cell = is_shipped_cell(given.at("cell"))
                        ? Cell::kCustom
                        : parse<Cell>(given.at("cell"), {"", "relu", "tanh", "lstm", "gru"});
  Config config{cell, given.at("input_size"), given.at("hidden_size"),
                given.value("num_layers", 1)};
  config.direction = parse<Direction>(given.value("direction", "forward"),
                                      {"forward", "reverse", "bidirectional"});
  config.bias = parse<Bias>(given.value("bias", "both"), {"none", "input", "both"});
  config.projection_size = given.value("projection_size", 0);
  config.peephole = given.value("peephole", false);
  config.coupled_gates = given.value("coupled_gates", false);
  config.gru_reset_before = given.value("gru_reset_before", false);
  config.gate_clip = given.value("gate_clip", config.gate_clip);
  const json activations = given.value("activations", json::array());
  for (std::size_t direction = 0; direction < activations.size(); ++direction) {
    const json& own = activations[direction];
    std::transform(own.begin(), own.end(), config.activations[direction], parse_activation);
  }
  return config;
}

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// One case, in one scalar, on one instruction set.
template <class T>
class Replay {
 public:
  Replay(const json& recorded, Isa isa)
      : recorded_(recorded),
        config_(parse_config(recorded.at("config"))),
        lengths_(recorded.value("lengths", std::vector<std::int32_t>())),
        batch_{recorded.at("seq_length"), recorded.at("batch_size"),
               parse<Layout>(recorded.value("layout", "time_major"),
                             {"time_major", "batch_major", "packed"}),
               lengths_.empty() ? nullptr : lengths_.data()},
        runtime_{nullptr, 0, isa},
        tensors_(recorded.at("inputs").get<decltype(tensors_)>()) {
    if (is_custom()) {
      require(define_shipped_cell(config_, recorded.at("config")));
      places_ = places_of_weights(config_, recorded);
    }
    params_.assign(param_count(config_), std::numeric_limits<T>::quiet_NaN());
    if (data("attention")) {
      attention_ = tensors_.at("attention");
      batch_.side_inputs = {&attention_, 1};
    }
  }

  /// Returns the largest error.
  double run() {
    is_custom() ? place_weights() : import_weights();
    std::vector<T> unused;
    make_calls(Pass::kInference, unused);
    compare_results({"y", "hy", "cy", "ny", "my"});
    if (recorded_.contains("weight_grads")) train();
    return largest_error_;
  }

 private:
  bool is_custom() const { return config_.cell == Cell::kCustom; }

  Format format() const {
    return parse<Format>(recorded_.at("format"),
                         {"pytorch", "cudnn", "mxnet", "onnx", "keras", "onednn", "miopen"});
  }

  void place_weights() {
    for (std::size_t tensor = 0; tensor < places_.size(); ++tensor) {
      const json& values = recorded_.at("weights").at(tensor).at("values");
      for (std::size_t index = 0; index < values.size(); ++index)
        params_.at(places_[tensor].at(index)) = values[index];
    }
  }

  void import_weights() {
    std::vector<std::vector<T>> weights;
    for (const json& theirs : recorded_.at("weights")) {
      const TensorInfo info = format_tensor(config_, format(), weights.size());
      EXPECT_EQ(theirs.at("name"), info.name);
      EXPECT_EQ(theirs.at("shape"), json(std::vector(info.shape, info.shape + info.rank)));
      weights.push_back(theirs.at("values").get<std::vector<T>>());
    }
    const std::vector<Span<const T>> spans(weights.begin(), weights.end());
    require(import_params<T>(config_, format(), spans, params_));
    EXPECT_EQ(exported(params_), weights);
  }

  std::vector<std::vector<T>> exported(const std::vector<T>& flat) const {
    std::vector<std::vector<T>> tensors;
    for (const std::vector<std::size_t>& places : places_) {
      tensors.emplace_back();
      for (const std::size_t place : places) tensors.back().push_back(flat.at(place));
    }
    if (is_custom()) return tensors;
    while (tensors.size() < format_tensor_count(config_, format())) {
      tensors.emplace_back(format_tensor(config_, format(), tensors.size()).count);
    }
    const std::vector<Span<T>> spans(tensors.begin(), tensors.end());
    require(export_params<T>(config_, format(), flat, spans));
    return tensors;
  }

  void make_calls(Pass pass, std::vector<T>& grads) {
    for (const auto& result : recorded_.at("expected").items()) {
      tensors_[result.key()].assign(result.value().size(), std::numeric_limits<T>::quiet_NaN());
    }
    constexpr GradReq kWrite = GradReq::kWrite;
    const auto grad = [&](const char* name) {
      return Grad<State<T>>(data(name), data(name) ? kWrite : GradReq::kNull);
    };
    const std::size_t more = data("ny") ? 2 : 0;  // The n and m of an sLSTM.
    const State<const T> more_first[] = {data("nx"), data("mx")};
    const State<T> more_last[] = {data("ny"), data("my")};
    const State<const T> more_given[] = {data("dny"), data("dmy")};
    const Grad<State<T>> more_asked[] = {grad("dnx"), grad("dmx")};
    Arguments<T> arguments{config_, batch_, params_};
    arguments.inputs = {data("x"), state("hx"), state("cx"), {more_first, more}};
    arguments.outputs = {y(), state("hy"), state("cy"), {more_last, more}};
    arguments.output_grads = {data("dy"), data("dhy"), data("dcy"), {more_given, more}};
    arguments.input_grads = {{data("dx"), kWrite}, grad("dhx"), grad("dcx"), {more_asked, more}};
    arguments.param_grads = {grads.data(), grads.size(), kWrite};
    arguments.runtime = runtime_;
    require(run_pass(pass, arguments));
  }

  void train() {
    std::vector<T> grads(params_.size());
    make_calls(Pass::kBackward, grads);
    compare_results({"y", "hy", "cy", "dx", "ny", "my", "dhx", "dcx", "dnx", "dmx"});
    const std::vector<std::vector<T>> weight_grads = exported(grads);
    for (std::size_t index = 0; index < weight_grads.size(); ++index) {
      compare(recorded_.at("weights").at(index).at("name"), weight_grads[index],
              recorded_.at("weight_grads").at(index));
    }
  }

  void compare_results(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (data(name)) compare(name, tensors_.at(name), recorded_.at("expected").at(name));
    }
  }

  void compare(const std::string& name, const std::vector<T>& ours, const json& theirs) {
    ASSERT_EQ(ours.size(), theirs.size()) << name;
    const bool is_double = std::is_same_v<T, double> && recorded_.value("is_double", false);
    double scale = 1;
    for (const double value : theirs) scale = std::max(scale, std::abs(value));
    for (std::size_t index = 0; index < ours.size(); ++index) {
      const double error = std::abs(ours[index] - theirs[index].get<double>()) / scale;
      largest_error_ = std::max(largest_error_, error);
      ASSERT_LE(error, is_double ? kDoubleTolerance : kFloatTolerance)
          << name << '[' << index << "] is " << ours[index] << ", not " << theirs[index];
    }
  }

  /// Null if the case has no such tensor.
  T* data(const char* name) { return tensors_.count(name) ? tensors_.at(name).data() : nullptr; }

  State<T> state(const char* name) {
    if (!recorded_.contains("state_strides")) return data(name);
    const json& strides = recorded_.at("state_strides");
    return {data(name), strides.at(0), strides.at(1)};
  }

  Sequence<T> y() {
    if (!recorded_.contains("y_strides")) return data("y");
    const json& strides = recorded_.at("y_strides");
    return {data("y"), strides.at(0), strides.at(1), strides.at(2)};
  }

  const json& recorded_;
  Config config_;
  Places places_;
  SideInput attention_;
  std::vector<std::int32_t> lengths_;
  Batch batch_;
  Runtime runtime_;
  std::map<std::string, std::vector<T>> tensors_;
  std::vector<T> params_;
  double largest_error_ = 0;
};

fs::path cases_directory() {
  const char* const fresh = std::getenv("RNNKIT_PEER_CASES");
  return fresh ? fresh : RNNKIT_PEER_FIXTURES;
}

std::vector<std::string> recorded_peers() {
  std::vector<std::string> peers;
  for (const auto& file : fs::directory_iterator(cases_directory())) {
    if (file.path().extension() == ".jsonl") peers.push_back(file.path().stem().string());
  }
  std::sort(peers.begin(), peers.end());
  return peers;
}

class Peer : public testing::TestWithParam<std::string> {};

TEST_P(Peer, AgreesWithEveryInstructionSetInBothScalars) {
  std::ifstream file(cases_directory() / (GetParam() + ".jsonl"));
  int count = 0;
  double float_error = 0;
  double double_error = 0;
  for (std::string line; std::getline(file, line);) {
    const json recorded = json::parse(line);
    SCOPED_TRACE(testing::Message() << "line " << ++count << ": " << recorded.at("config"));
    for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512, Isa::kNeon}) {
      if (!supported(isa)) continue;
      SCOPED_TRACE(name(isa));
      float_error = std::max(float_error, Replay<float>(recorded, isa).run());
      double_error = std::max(double_error, Replay<double>(recorded, isa).run());
    }
  }
  EXPECT_GT(count, 0);
  std::cout << GetParam() << ": " << count << " cases, largest error " << float_error
            << " in float and " << double_error << " in double\n";
}

INSTANTIATE_TEST_SUITE_P(Recorded, Peer, testing::ValuesIn(recorded_peers()),
                         [](const auto& peer) { return peer.param; });

}  // namespace
}  // namespace rnnkit::test
