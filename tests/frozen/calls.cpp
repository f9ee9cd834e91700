#include "calls.hpp"

#include <cstdint>
#include <limits>
#include <numeric>
#include <stdexcept>

namespace rnnkit::frozen {
namespace {

using Bytes = std::vector<std::byte>;

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// Null if there is no such tensor.
template <class Map>
auto* data_of(Map& tensors, const char* key) {
  const auto found = tensors.find(key);
  return found == tensors.end() ? nullptr : found->second.data();
}

template <class T>
std::vector<T> unwritten_like(const std::vector<T>& other) {
  return std::vector<T>(other.size(), std::numeric_limits<T>::quiet_NaN());
}

template <class T>
Inputs<T> inputs_in(const Tensors<T>& in) {
  return {data_of(in, "x"), data_of(in, "hx"), data_of(in, "cx")};
}

/// Makes room in `out` for what a forward call writes.
template <class T>
Outputs<T> add_outputs(Tensors<T>& out, const Tensors<T>& in) {
  for (const std::string key : {"y", "hy", "cy"}) {
    if (in.count("d" + key) > 0) out[key] = unwritten_like(in.at("d" + key));
  }
  return {data_of(out, "y"), data_of(out, "hy"), data_of(out, "cy")};
}

}  // namespace

std::map<std::string, std::size_t> input_sizes(const Case& which) {
  const Config& config = which.config;
  const Index rows = which.shape.layout == Layout::kPacked
                         ? std::accumulate(which.lengths.begin(), which.lengths.end(), Index{0})
                         : which.shape.seq_length * which.shape.batch_size;
  const Index directions = config.direction == Direction::kBidirectional ? 2 : 1;
  const Index states = config.num_layers * directions * which.shape.batch_size;
  const Index width = config.projection_size > 0 ? config.projection_size : config.hidden_size;

  std::map<std::string, std::size_t> sizes{{"w", param_count(config)}};
  sizes["x"] = static_cast<std::size_t>(rows * config.input_size);
  sizes["dy"] = static_cast<std::size_t>(rows * directions * width);
  sizes["hx"] = sizes["dhy"] = static_cast<std::size_t>(states * width);
  if (config.cell == Cell::kLstm) {
    sizes["cx"] = sizes["dcy"] = static_cast<std::size_t>(states * config.hidden_size);
  }
  return sizes;
}

template <class T>
Tensors<T> inputs_from(const Tensors<double>& stored, const Case& which) {
  Tensors<T> in;
  for (const auto& [key, size] : input_sizes(which)) {
    for (std::size_t i = 0; i < size; ++i) in[key].push_back(static_cast<T>(stored.at(key).at(i)));
  }
  return in;
}

template <class T>
Tensors<T> run_training(const Case& which, const Tensors<T>& in, Isa isa, Backward form) {
  const Config& config = which.config;
  const Batch batch = which.batch();
  const Runtime runtime{nullptr, 0, isa};
  const auto workspace = [&](Pass pass) { return Bytes(workspace_bytes<T>(config, batch, pass)); };
  const std::vector<T>& w = in.at("w");
  const T* const x = data_of(in, "x");

  Tensors<T> out;
  Bytes reserve(reserve_bytes<T>(config, batch));
  require(forward_training<T>(config, batch, w, inputs_in(in), add_outputs(out, in), reserve,
                              workspace(Pass::kForwardTraining), runtime));

  for (const std::string key : {"w", "x", "hx", "cx"}) {
    if (in.count(key) > 0) out["d" + key] = unwritten_like(in.at(key));
  }
  const OutputGrads<T> from{data_of(in, "dy"), data_of(in, "dhy"), data_of(in, "dcy")};
  InputGrads<T> to{{data_of(out, "dx"), GradReq::kWrite}, {data_of(out, "dhx"), GradReq::kWrite}};
  if (in.count("cx") > 0) to.dcx = {data_of(out, "dcx"), GradReq::kWrite};
  const ParamGrads<T> dw{data_of(out, "dw"), w.size(), GradReq::kWrite};

  if (form == Backward::kWhole) {
    require(backward<T>(config, batch, w, x, from, to, dw, reserve, workspace(Pass::kBackward),
                        runtime));
    return out;
  }
  Bytes deltas(deltas_bytes<T>(config, batch));
  require(backward_data<T>(config, batch, w, x, from, to, reserve, deltas,
                           workspace(Pass::kBackwardData), runtime));
  require(backward_weights<T>(config, batch, x, dw, reserve, deltas,
                              workspace(Pass::kBackwardWeights), runtime));
  return out;
}

template <class T>
Tensors<T> run_inference(const Case& which, const Tensors<T>& in, Isa isa) {
  Tensors<T> out;
  Bytes workspace(workspace_bytes<T>(which.config, which.batch(), Pass::kInference));
  require(forward_inference<T>(which.config, which.batch(), in.at("w"), inputs_in(in),
                               add_outputs(out, in), workspace, {nullptr, 0, isa}));
  return out;
}

template <class T>
Tensors<T> run_prepacked(const Case& which, const Tensors<T>& in, Isa isa, Precision precision) {
  Bytes packed(prepacked_bytes<T>(which.config, precision));
  require(prepack<T>(which.config, in.at("w"), packed, precision));

  Tensors<T> out;
  Bytes workspace(workspace_bytes<T>(which.config, which.batch(), Pass::kPrepacked));
  require(forward_prepacked<T>(which.config, which.batch(), packed, inputs_in(in),
                               add_outputs(out, in), workspace, {nullptr, 0, isa}));
  return out;
}

template decltype(inputs_from<float>) inputs_from<float>;
template decltype(inputs_from<double>) inputs_from<double>;
template decltype(run_training<float>) run_training<float>;
template decltype(run_training<double>) run_training<double>;
template decltype(run_inference<float>) run_inference<float>;
template decltype(run_inference<double>) run_inference<double>;
template decltype(run_prepacked<float>) run_prepacked<float>;
template decltype(run_prepacked<double>) run_prepacked<double>;

}  // namespace rnnkit::frozen
