#include "model.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>

#include <rnnkit/api.hpp>

#include "config.hpp"

namespace native {
namespace {

/// It must keep up with memory, so it is many chains of shifts and additions, side by side. Each
/// step of a chain is reversible, so a change to one word always shows.
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
std::uint64_t
hash_bytes(const char* bytes, std::size_t count, std::uint64_t seed) {
  constexpr std::size_t kChains = 64, kBytes = kChains * sizeof(std::uint64_t);
  std::uint64_t chains[kChains] = {};
  char last[kBytes] = {};
  std::memcpy(last, bytes + count / kBytes * kBytes, count % kBytes);
  for (std::size_t done = 0; done < count; done += kBytes) {
    const char* const words = done + kBytes <= count ? bytes + done : last;
    for (std::size_t chain = 0; chain < kChains; ++chain) {
      std::uint64_t value;
      std::memcpy(&value, words + chain * sizeof value, sizeof value);
      value += chains[chain] + (chains[chain] << 17);
      chains[chain] = value ^ (value >> 29);
    }
  }
  std::uint64_t hash = seed;
  for (const std::uint64_t chain : chains)
    hash = (hash ^ (hash >> 32) ^ chain) * 0x9E3779B97F4A7C15;
  return hash;
}

}  // namespace

Model::Model(nb::handle python_config)
    : config(config_from(python_config)),
      directions(config.direction == rnnkit::Direction::kBidirectional ? 2 : 1),
      param_count(rnnkit::param_count(config)) {
  require_valid(config);
  using rnnkit::Param;
  static const std::map<std::string, Param> params_by_name = {
      {"w_ih", Param::kInputWeight}, {"w_hh", Param::kRecurrentWeight},
      {"b_ih", Param::kInputBias},   {"b_hh", Param::kRecurrentBias},
      {"w_hr", Param::kProjection},  {"peephole", Param::kPeephole}};
  for (Index layer = 0; layer < config.num_layers; ++layer) {
    for (Index direction = 0; direction < directions; ++direction) {
      for (const std::string& name : rnnkit::param_names(config, layer)) {
        tensors.push_back({name, layer, direction,
                           rnnkit::named_block(config, layer, direction, name.c_str()),
                           config.custom_cell ? Param{} : params_by_name.at(name)});
      }
    }
  }
}

std::uint64_t Model::hash(const std::vector<Array>& values, bool is_double,
                          const Threads& threads) const {
  constexpr std::size_t kBlockBytes = 128 << 10;
  struct Job {
    std::vector<rnnkit::Span<const char>> blocks;
    std::size_t tasks = 1;
    std::atomic<std::uint64_t> sum{0};
  } job;
  const std::size_t scalar = is_double ? sizeof(double) : sizeof(float);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const rnnkit::Block& block = tensors[index].block;
    const std::size_t bytes = static_cast<std::size_t>(block.rows * block.cols) * scalar;
    const char* const data = values.at(index).as<char>();
    for (std::size_t done = 0; data && done < bytes; done += kBlockBytes)
      job.blocks.emplace_back(data + done, std::min(kBlockBytes, bytes - done));
  }
  const auto task = [](void* argument, int number) {
    Job& shared = *static_cast<Job*>(argument);
    for (auto index = static_cast<std::size_t>(number); index < shared.blocks.size();
         index += shared.tasks)
      shared.sum += hash_bytes(shared.blocks[index].data, shared.blocks[index].count, index);
  };
  rnnkit::Executor* const executor = threads.runtime.executor;
  if (executor) {
    job.tasks = std::clamp<std::size_t>(param_count * scalar / kBlockBytes, 1,
                                        static_cast<std::size_t>(executor->concurrency()));
  }
  job.tasks > 1 ? executor->run(static_cast<int>(job.tasks), task, &job) : task(&job, 0);
  return job.sum;
}

void bind_model(nb::module_& module) {
  const auto tensors = [](const Model& model) {
    nb::list list;
    for (const auto& [name, layer, direction, block, param] : model.tensors)
      list.append(nb::make_tuple(name, layer, direction, block.offset, block.rows, block.cols));
    return list;
  };
  const auto side_inputs = [](const Model& model) {
    nb::list list;
    for (const auto& [name, width, is_per_sequence] : rnnkit::side_input_shapes(model.config))
      list.append(nb::make_tuple(name, width, is_per_sequence));
    return list;
  };
  const auto init_params = [](const Model& model, Array flat, bool is_double, std::uint64_t seed) {
    const std::size_t count = model.param_count;
    require(is_double ? rnnkit::init_params<double>(model.config, {flat.as<double>(), count}, seed)
                      : rnnkit::init_params<float>(model.config, {flat.as<float>(), count}, seed));
  };
  const auto import_onnx =
      [](const Model& model, const std::vector<std::tuple<Array, std::size_t>>& given, Array flat) {
        std::vector<rnnkit::Span<const float>> spans;
        spans.reserve(given.size());
        for (const auto& [values, count] : given) spans.emplace_back(values.as<float>(), count);
        require(rnnkit::import_params<float>(model.config, rnnkit::Format::kOnnx, spans,
                                             {flat.as<float>(), model.param_count}));
      };
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<Model>(module, "Model")
      .def(nb::init<nb::handle>())
      .def_ro("param_count", &Model::param_count)
      .def("output_width", [](const Model& model) { return rnnkit::output_width(model.config); })
      .def("state_widths", [](const Model& model) { return rnnkit::state_widths(model.config); })
      .def("tensors", tensors)
      .def("side_inputs", side_inputs)
      .def("init_params", init_params, without_gil)
      .def("import_onnx", import_onnx, without_gil)
      .def("hash", &Model::hash, without_gil);
}

}  // namespace native
