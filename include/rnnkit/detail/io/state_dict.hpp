// PyTorch's names for the tensors of a recurrent module, and finding such modules among names. A
// custom cell's tensors have stems of their own, and the same suffixes.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rnnkit/detail/io/safetensors_header.hpp"
#include "rnnkit/detail/io/table.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline std::string_view stem_of(Param param) {
  if (param == Param::kPeephole) return "weight_peephole";  // PyTorch has none.
  return traits_of(Format::kPyTorch).tensor_names[number_of(param)];
}

/// Removes `start` from the front of `text`, if it is there.
inline bool consume(std::string_view& text, std::string_view start) {
  if (text.substr(0, start.size()) != start) return false;
  text.remove_prefix(start.size());
  return true;
}

/// A prefix as names have it: empty, or ending in a dot.
inline std::string dotted(const std::string& prefix) {
  if (prefix.empty() || prefix == ".") return "";
  return prefix.back() == '.' ? prefix : prefix + '.';
}

/// A name without the parts that torch.compile and DataParallel add.
inline std::string unwrapped(std::string_view name) {
  std::string result;
  while (!name.empty()) {
    if (consume(name, "_orig_mod.") || consume(name, "module.")) continue;
    const std::size_t length = std::min(name.find('.'), name.size() - 1) + 1;
    result += name.substr(0, length);
    name.remove_prefix(length);
  }
  return result;
}

/// The key that is `name`, or else the only one that is so when unwrapped, or else `name`.
template <class Map>
std::string resolve(const Map& map, const std::string& name) {
  if (map.count(name) > 0) return name;
  std::vector<std::string> matches;
  for (const auto& item : map) {
    if (unwrapped(item.first) == name) matches.push_back(item.first);
  }
  return matches.size() == 1 ? matches[0] : name;
}

/// A tensor of a recurrent module, as its name describes it.
struct Member {
  std::string name;
  std::string prefix;
  std::optional<Param> param;  ///< A custom cell's have none.
  Index layer = -1;            ///< -1 in an LSTMCell, GRUCell or RNNCell.
  bool is_reverse = false;
  /// False for weight_hh_l0_g, parametrizations.weight_hh_l0.original and such.
  bool is_parameter = true;
};

/// Removes a suffix such as "_l0_reverse" from the front of `text`, if one starts there. False if
/// its layer is no number.
inline bool consume_suffix(std::string_view& text, Member& member) {
  if (!consume(text, "_l")) return true;
  unsigned layer = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), layer);
  if (error != std::errc{}) return false;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  member.layer = layer;
  member.is_reverse = consume(text, "_reverse");
  return true;
}

/// The names in the module that a file's metadata describes.
struct SavedNames {
  std::string prefix;                  ///< Dotted.
  std::set<std::string> custom_stems;  ///< The parameters of a custom cell.
};

inline std::optional<Member> parse_custom_member(const std::string& name, const SavedNames& saved) {
  std::string_view rest = name;
  if (!consume(rest, saved.prefix)) return {};
  const std::string stem(rest.substr(0, rest.rfind("_l")));
  rest.remove_prefix(stem.size());
  Member member{name, saved.prefix, {}};
  if (saved.custom_stems.count(stem) == 0 || rest.empty() || !consume_suffix(rest, member) ||
      !rest.empty())
    return {};
  return member;
}

inline std::optional<Member> parse_member(const std::string& name, const SavedNames& saved) {
  if (auto member = parse_custom_member(name, saved)) return member;
  for (std::size_t start = 0;; ++start) {
    std::string_view part = std::string_view(name).substr(start);
    const bool is_parametrized = consume(part, "parametrizations.");
    for (const Param param : kParams) {
      std::string_view rest = part;
      if (!consume(rest, stem_of(param))) continue;
      Member member{{}, {}, param};
      if (!consume_suffix(rest, member)) continue;
      member.is_parameter = !is_parametrized && rest.empty();
      const bool is_variant = consume(rest, "_") && rest.find('.') == std::string_view::npos;
      if (!member.is_parameter && !is_parametrized && !is_variant) continue;
      member.name = name;
      member.prefix = name.substr(0, start);
      return member;
    }
    start = name.find('.', start);
    if (start == std::string::npos) return {};
  }
}

/// With a layer of -1, the name that a cell has.
inline std::string member_name(const std::string& prefix, std::string_view stem, Index layer,
                               bool is_reverse = false) {
  const std::string name = prefix + std::string(stem);
  return layer < 0 ? name : name + "_l" + std::to_string(layer) + (is_reverse ? "_reverse" : "");
}

/// The members of each module, by its prefix. Only a custom cell's module can have none.
using Modules = std::map<std::string, std::vector<Member>>;

inline Modules find_modules(const SafetensorsHeader& header, const SavedNames& saved) {
  Modules modules;
  for (const auto& item : header.tensors) {
    if (const auto member = parse_member(item.first, saved))
      modules[member->prefix].push_back(*member);
  }
  return modules;
}

/// Sets `prefix` to the key of the module that LoadOptions::prefix asks for.
inline Status choose_module(const Modules& modules, const std::string& asked, std::string& prefix) {
  if (modules.empty())
    return fail(Code::kBadFile, "the file has no recurrent module: no name has weight_ih in it");
  prefix = asked.empty() ? modules.begin()->first : resolve(modules, dotted(asked));
  if (asked.empty() ? modules.size() == 1 : modules.count(prefix) > 0) return {};
  std::string list;
  for (const auto& item : modules)
    list += (list.empty() ? "'" : ", '") + (item.first.empty() ? "." : item.first) + "'";
  if (asked.empty()) {
    return fail(kInvalid, "the file has %zu recurrent modules; set prefix to one of %s",
                modules.size(), list.c_str());
  }
  return fail(kInvalid, "the file has no recurrent module '%s', only %s", asked.c_str(),
              list.c_str());
}

/// A tensor of a model. In PyTorch's layout it is one block of the flat array.
struct ModelTensor {
  std::string name;
  TensorShape shape;
  Index layer_direction;
  Index number;  ///< Among the cell's parameters.
};

/// Calls visit(ModelTensor) in the order of state_dict(), until that fails. A cell has one layer,
/// with no suffix.
template <class Visit>
Status for_each_tensor(const Model& model, const std::string& prefix, bool is_cell,
                       const Visit& visit) {
  for (Index index = 0; index < model.layer_directions(); ++index) {
    const Index layer = is_cell ? -1 : index / model.directions;
    const auto& params = model.cell_of(index).params;
    for (Index number = 0; number < params.size(); ++number) {
      const ParamSpec& spec = params[number];
      if (spec.rows == 0) continue;
      const std::string_view stem = model.is_custom() ? spec.name : stem_of(kParams[number]);
      TensorShape shape{spec.rows};
      if (spec.kind == ParamKind::kMatrix) shape.push_back(spec.columns);
      RNNKIT_RETURN_IF_ERROR(visit(ModelTensor{
          member_name(prefix, stem, layer, index % model.directions == 1), shape, index, number}));
    }
  }
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
