// Runs one oneDNN primitive for record_onednn.py. Reads a config and plain tensors as JSON from
// standard input, and prints the tensors' values afterwards.
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include <nlohmann/json.hpp>
#include <oneapi/dnnl/dnnl.hpp>

namespace {

using dnnl::memory;
using nlohmann::json;
using Tag = memory::format_tag;

struct Role {
  const char* name;
  int argument;
  Tag plain_format;
};

constexpr Role kRoles[] = {
    {"src_layer", DNNL_ARG_SRC_LAYER, Tag::tnc},
    {"src_iter", DNNL_ARG_SRC_ITER, Tag::ldnc},
    {"src_iter_c", DNNL_ARG_SRC_ITER_C, Tag::ldnc},
    {"attention", DNNL_ARG_AUGRU_ATTENTION, Tag::tnc},
    {"weights_layer", DNNL_ARG_WEIGHTS_LAYER, Tag::ldigo},
    {"weights_iter", DNNL_ARG_WEIGHTS_ITER, Tag::ldigo},
    {"weights_peephole", DNNL_ARG_WEIGHTS_PEEPHOLE, Tag::ldgo},
    {"weights_projection", DNNL_ARG_WEIGHTS_PROJECTION, Tag::ldio},
    {"bias", DNNL_ARG_BIAS, Tag::ldgo},
    {"dst_layer", DNNL_ARG_DST_LAYER, Tag::tnc},
    {"dst_iter", DNNL_ARG_DST_ITER, Tag::ldnc},
    {"dst_iter_c", DNNL_ARG_DST_ITER_C, Tag::ldnc},
};

/// A tensor that `descs` lacks gets an empty descriptor, which is how oneDNN marks it absent.
dnnl::primitive make_primitive(const dnnl::engine& engine, const json& config,
                               std::map<std::string, memory::desc> descs) {
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
  const auto direction = config.at("direction") == "bidirectional"
                             ? dnnl::rnn_direction::bidirectional_concat
                             : dnnl::rnn_direction::unidirectional_right2left;
  const std::string cell = config.at("cell");
  if (cell == "lstm") {
    return dnnl::lstm_forward(dnnl::lstm_forward::primitive_desc(
        engine, kInference, direction, descs["src_layer"], descs["src_iter"], descs["src_iter_c"],
        descs["weights_layer"], descs["weights_iter"], descs["weights_peephole"],
        descs["weights_projection"], descs["bias"], descs["dst_layer"], descs["dst_iter"],
        descs["dst_iter_c"]));
  }
  if (cell == "augru") {  // It runs only from left to right.
    return dnnl::augru_forward(dnnl::augru_forward::primitive_desc(
        engine, kInference, dnnl::rnn_direction::unidirectional_left2right, descs["src_layer"],
        descs["src_iter"], descs["attention"], descs["weights_layer"], descs["weights_iter"],
        descs["bias"], descs["dst_layer"], descs["dst_iter"]));
  }
  const auto make = [&](const auto& primitive, auto... activation) -> dnnl::primitive {
    using Primitive = std::decay_t<decltype(primitive)>;
    return Primitive(typename Primitive::primitive_desc(
        engine, kInference, activation..., direction, descs["src_layer"], descs["src_iter"],
        descs["weights_layer"], descs["weights_iter"], descs["bias"], descs["dst_layer"],
        descs["dst_iter"]));
  };
  if (config.value("gru_reset_before", false)) return make(dnnl::gru_forward());
  if (cell == "gru") return make(dnnl::lbr_gru_forward());
  return make(dnnl::vanilla_rnn_forward(),
              cell == "relu" ? dnnl::algorithm::eltwise_relu : dnnl::algorithm::eltwise_tanh);
}

json run(const json& request) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  std::map<std::string, memory::desc> descs;
  std::map<std::string, std::vector<float>> values;
  std::unordered_map<int, memory> arguments;
  for (const Role& role : kRoles) {
    if (!request.at("tensors").contains(role.name)) continue;
    const json& tensor = request.at("tensors").at(role.name);
    tensor.at("values").get_to(values[role.name]);
    descs[role.name] = memory::desc(tensor.at("shape").get<memory::dims>(), memory::data_type::f32,
                                    role.plain_format);
    arguments[role.argument] = memory(descs[role.name], engine, values[role.name].data());
  }
  dnnl::stream stream(engine);
  make_primitive(engine, request.at("config"), descs).execute(stream, arguments);
  stream.wait();
  return values;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc > 1 && argv[1] == std::string("--version")) {
      const dnnl::version_t& version = *dnnl::version();
      std::cout << version.major << '.' << version.minor << '.' << version.patch << '\n';
    } else {
      std::cout << run(json::parse(std::cin)) << '\n';
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "onednn_layer: " << error.what() << '\n';
    return 1;
  }
}
