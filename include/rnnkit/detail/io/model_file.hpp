// A model in a safetensors file: its config from the metadata or the shapes, then its tensors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "rnnkit/detail/front/check_params.hpp"
#include "rnnkit/detail/io/config_metadata.hpp"
#include "rnnkit/detail/io/graph_metadata.hpp"
#include "rnnkit/detail/io/safetensors_reader.hpp"
#include "rnnkit/detail/io/safetensors_writer.hpp"
#include "rnnkit/detail/io/state_dict.hpp"

namespace rnnkit::detail {

/// The friend of CustomCell. It takes that as a parameter, so that no header here needs cell.hpp,
/// and only a program that has a CustomCell compiles the compiler and the interpreter.
struct CellAccess {
  template <class Compiler, class Record>
  static RNNKIT_INLINE Status compile(Config& config, const Record& record) {
    return Compiler::compile(config, record);
  }
};

inline namespace RNNKIT_ABI {

// ---- Saving ------------------------------------------------------------------------------------

inline bool is_in_module(const std::string& name, const SavedNames& saved) {
  const auto member = parse_member(name, saved);
  return member && member->prefix == saved.prefix;
}

/// `options` are SaveOptions.
template <class T, class Options>
Status write_model(const std::filesystem::path& path, const Config& config, const Params<T>& params,
                   const Options& options) {
  const std::string& prefix = options.prefix;
  RNNKIT_RETURN_IF_ERROR(check_config(config));
  const Model model(config);
  RNNKIT_RETURN_IF_ERROR(check_params(model, params));
  const List<StoredGraph> graphs = graphs_of(config);
  const SavedNames saved{dotted(prefix), param_names_of(graphs)};
  Metadata metadata = to_metadata(config, saved.prefix);
  add_graphs(graphs, metadata);
  SafetensorsWriter<T> file;
  file.set_metadata(metadata);

  const auto add = [&](const ModelTensor& tensor) {
    if (!is_in_module(tensor.name, saved))
      return fail(kInvalid, "the prefix %s has a meaning of its own in PyTorch", prefix.c_str());
    const T* values = find_param(model, params, tensor.layer_direction, tensor.number);
    const auto count = static_cast<std::size_t>(value_count(tensor.shape));
    return file.add(tensor.name, tensor.shape, {values, count});
  };
  RNNKIT_RETURN_IF_ERROR(for_each_tensor(model, saved.prefix, /*is_cell=*/false, add));
  for (const auto& [name, tensor] : options.tensors) {
    if (is_in_module(name, saved))
      return fail(kInvalid, "%s would be loaded as a part of the recurrent module", name.c_str());
    RNNKIT_RETURN_IF_ERROR(file.add(name, tensor.shape, tensor.values));
  }
  return file.write(path);
}

// ---- Loading -----------------------------------------------------------------------------------

inline bool is_cell(const std::vector<Member>& module) {
  return std::all_of(module.begin(), module.end(), [](const Member& m) { return m.layer < 0; });
}

/// The least model that has all of a module's tensors. `asked` decides between the vanilla cells.
inline Status infer_config(const SafetensorsReader& file, const std::vector<Member>& module,
                           Cell asked, Config& config) {
  bool has_projection = false;
  config.bias = Bias::kNone;
  for (const Member& member : module) {
    config.num_layers = std::max(config.num_layers, member.layer + 1);
    if (member.is_reverse) config.direction = Direction::kBidirectional;
    if (member.param == Param::kInputBias || member.param == Param::kRecurrentBias)
      config.bias = Bias::kBoth;
    has_projection = has_projection || member.param == Param::kProjection;
  }

  std::string name;
  const StoredTensor* matrix = nullptr;
  const auto read_width = [&](Param param, Index& width) -> Status {
    name = member_name(module[0].prefix, stem_of(param), is_cell(module) ? -1 : 0);
    RNNKIT_RETURN_IF_ERROR(file.find(name, matrix));
    if (matrix->shape.size() != 2 || value_count(matrix->shape) == 0) {
      return fail(Code::kBadFile, "%s is %s, not a matrix", name.c_str(),
                  shape_text(matrix->shape).c_str());
    }
    width = matrix->shape[1];
    return {};
  };
  RNNKIT_RETURN_IF_ERROR(read_width(Param::kInputWeight, config.input_size));
  RNNKIT_RETURN_IF_ERROR(read_width(Param::kRecurrentWeight, config.hidden_size));
  if (has_projection) {
    config.cell = Cell::kLstm;
    config.projection_size = config.hidden_size;
    return read_width(Param::kProjection, config.hidden_size);
  }

  const Index rows = matrix->shape[0], units = config.hidden_size;
  if (rows == 4 * units) {
    config.cell = Cell::kLstm;
  } else if (rows == 3 * units) {
    config.cell = Cell::kGru;
  } else if (rows != units) {
    return fail(Code::kBadFile, "%s is %s, which fits no cell without a weight_hr", name.c_str(),
                shape_text(matrix->shape).c_str());
  } else if (asked == Cell::kRnnTanh || asked == Cell::kRnnRelu) {
    config.cell = asked;
  } else {
    return fail(kInvalid,
                "the file has a vanilla RNN, but does not say whether it is tanh or ReLU: set "
                "LoadOptions::cell to kRnnTanh or kRnnRelu");
  }
  return {};
}

/// One of a file's modules, before it is checked.
struct FoundModule {
  Config config;
  std::string prefix;
  List<StoredGraph> graphs;
  std::vector<Member> members;
};

/// Reads the module that save_model described, but not yet its members.
inline Status read_saved_module(Metadata metadata, FoundModule& saved) {
  RNNKIT_RETURN_IF_ERROR(take_graphs(metadata, saved.graphs));
  RNNKIT_RETURN_IF_ERROR(from_metadata(std::move(metadata), saved.config, saved.prefix));
  return check_graph_count(saved.config, saved.graphs.count());
}

inline Status find_module(const SafetensorsReader& file, const std::string& asked_prefix,
                          Cell asked_cell, FoundModule& found) {
  const SafetensorsHeader& header = file.header();
  const bool is_saved = has_config(header.metadata);
  FoundModule saved;
  if (is_saved) RNNKIT_RETURN_IF_ERROR(read_saved_module(header.metadata, saved));
  Modules modules = find_modules(header, {saved.prefix, param_names_of(saved.graphs)});
  if (saved.config.cell == Cell::kCustom) modules.try_emplace(saved.prefix);
  RNNKIT_RETURN_IF_ERROR(choose_module(modules, asked_prefix, found.prefix));
  if (is_saved && modules.count(saved.prefix) == 0) {
    return fail(Code::kBadFile, "%s is '%s', but the file has no such module", kPrefixKey,
                saved.prefix.c_str());
  }

  const bool is_described = is_saved && saved.prefix == found.prefix;
  if (is_described) found = std::move(saved);
  found.members = std::move(modules.at(found.prefix));
  for (const Member& member : found.members) {
    if (member.is_parameter) continue;
    return fail(Code::kUnsupported,
                "%s is not a plain weight: remove weight norm, pruning or parametrization first",
                member.name.c_str());
  }
  return is_described ? Status{} : infer_config(file, found.members, asked_cell, found.config);
}

/// `Compiler` is CustomCell, or void where the caller has given none.
template <class Compiler>
Status define_cell([[maybe_unused]] FoundModule& module) {
  if constexpr (std::is_void_v<Compiler>) {
    return fail(Code::kUnsupported,
                "the file has a custom cell: call the load_model that takes a CustomCell");
  } else {
    const auto record = [&](Graph& graph, Index layer) { replay(module.graphs[layer], graph); };
    const Status compiled = CellAccess::compile<Compiler>(module.config, record);
    if (compiled.ok()) return {};
    return fail(Code::kBadFile, "the file's cell is invalid: %s", compiled.message());
  }
}

/// A subclass of LSTMCell, or a cell written by hand, may have a plain cell's names and some more.
inline Status check_nothing_extra(const SafetensorsHeader& header, const FoundModule& module) {
  std::set<std::string_view> members;
  for (const Member& member : module.members) members.insert(member.name);
  std::string list;
  for (const auto& [name, tensor] : header.tensors) {
    std::string_view rest = name;
    const bool is_float = tensor.dtype[0] == 'F' || tensor.dtype == "BF16";
    if (is_float && consume(rest, module.prefix) && members.count(name) == 0)
      list += (list.empty() ? "" : ", ") + std::string(rest);
  }
  if (list.empty()) return {};
  return fail(Code::kUnsupported,
              "the module is no plain %s; ignore_extra_tensors loads it without %s",
              field_text(module.config.cell).c_str(), list.c_str());
}

/// The module must have exactly the model's tensors. This stops at the first that it lacks, so the
/// list is no longer than the file's.
inline Status list_tensors(const SafetensorsReader& file, const FoundModule& module,
                           const Model& model, std::vector<ModelTensor>& tensors) {
  std::set<std::string> names;
  const auto add = [&](const ModelTensor& tensor) -> Status {
    const StoredTensor* stored = nullptr;
    RNNKIT_RETURN_IF_ERROR(file.find(tensor.name, stored));
    if (stored->shape != tensor.shape) {
      return fail(Code::kBadFile, "%s is %s, but the model needs %s", tensor.name.c_str(),
                  shape_text(stored->shape).c_str(), shape_text(tensor.shape).c_str());
    }
    names.insert(tensor.name);
    tensors.push_back(tensor);
    return {};
  };
  const bool has_no_suffix =
      !model.is_custom() && model.layer_directions() == 1 && is_cell(module.members);
  RNNKIT_RETURN_IF_ERROR(for_each_tensor(model, module.prefix, has_no_suffix, add));
  for (const Member& member : module.members) {
    if (names.count(member.name) == 0)
      return fail(Code::kBadFile, "the model has no place for %s", member.name.c_str());
  }
  return {};
}

/// `Compiler` is as for define_cell(), and `options` are LoadOptions.
template <class Compiler, class T, class Options>
Status read_model(const std::filesystem::path& path, const Options& options, Config& config,
                  std::vector<T>& flat) {
  SafetensorsReader file;
  RNNKIT_RETURN_IF_ERROR(file.open(path));
  const Cell asked_cell = options.cell;
  RNNKIT_RETURN_IF_ERROR(check_enum("cell", asked_cell));
  RNNKIT_RETURN_IF_ERROR(check_version(file.header().metadata));
  FoundModule module;
  RNNKIT_RETURN_IF_ERROR(find_module(file, options.prefix, asked_cell, module));
  if (const Status valid = check_members(module.config); !valid.ok())
    return fail(Code::kBadFile, "the file's model is invalid: %s", valid.message());
  if (asked_cell != Cell::kUnset && asked_cell != module.config.cell) {
    return fail(kInvalid, "the file's cell is %s, not %s", field_text(module.config.cell).c_str(),
                field_text(asked_cell).c_str());
  }
  if (module.config.cell == Cell::kCustom) RNNKIT_RETURN_IF_ERROR(define_cell<Compiler>(module));

  // Once every tensor is known to be in the file, the array cannot be out of proportion to it.
  const Model model(module.config);
  std::vector<ModelTensor> tensors;
  RNNKIT_RETURN_IF_ERROR(list_tensors(file, module, model, tensors));
  if (!options.ignore_extra_tensors && !has_config(file.header().metadata))
    RNNKIT_RETURN_IF_ERROR(check_nothing_extra(file.header(), module));
  RNNKIT_RETURN_IF_ERROR(check_params_addressable<T>(model));
  std::vector<T> values(static_cast<std::size_t>(model.flat_count()));
  for (const ModelTensor& tensor : tensors) {
    const Block block = model.flat_block(tensor.layer_direction, tensor.number);
    RNNKIT_RETURN_IF_ERROR(file.read_values(tensor.name, values.data() + block.offset));
  }
  config = module.config;
  flat = std::move(values);
  return {};
}

template <class T>
Status read_tensor(const std::filesystem::path& path, const std::string& asked_name,
                   TensorShape& shape, std::vector<T>& values) {
  SafetensorsReader file;
  RNNKIT_RETURN_IF_ERROR(file.open(path));
  RNNKIT_RETURN_IF_ERROR(check_version(file.header().metadata));
  const std::string name = resolve(file.header().tensors, asked_name);
  const StoredTensor* stored = nullptr;
  RNNKIT_RETURN_IF_ERROR(file.find(name, stored));
  if (value_count(stored->shape) > kMaxObjectBytes / Index{sizeof(T)})
    return fail(Code::kOverflow, "%s overflows the address space", name.c_str());
  std::vector<T> found(static_cast<std::size_t>(value_count(stored->shape)));
  RNNKIT_RETURN_IF_ERROR(file.read_values(name, found.data()));
  shape = stored->shape;
  values = std::move(found);
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
