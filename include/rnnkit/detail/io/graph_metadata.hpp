// A custom cell's graphs as the text of a file's metadata. No spelling here ever changes.
//
//   x width=2;state width=3 name=h;product 0 width=3 name=w number=1;add 1 2 width=3;...
//
// A node is its operation, its operands and those of its members that do not have their defaults.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

#include "rnnkit/detail/custom/graph.hpp"
#include "rnnkit/detail/io/config_metadata.hpp"
#include "rnnkit/detail/util/matrix.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr const char* kGraphKeys[] = {"rnnkit.graph.0", "rnnkit.graph.1"};

/// A graph as a file has it, which may make no sense.
using StoredGraph = List<Node>;

/// How many graphs a file of this config has.
inline Index graph_count(const Config& config) {
  if (config.cell != Cell::kCustom) return 0;
  return config.num_layers > 1 ? 2 : 1;
}

/// The graphs of a valid config's custom cell.
inline List<StoredGraph> graphs_of(const Config& config) {
  List<StoredGraph> graphs;
  for (Index layer = 0; layer < graph_count(config); ++layer)
    graphs.push_back(config.custom_cell->graphs[layer]->nodes());
  return graphs;
}

inline std::set<std::string> param_names_of(const List<StoredGraph>& graphs) {
  std::set<std::string> names;
  for (const StoredGraph& graph : graphs) {
    for (const Node& node : graph) {
      if (node.op == Op::kVector || node.op == Op::kProduct) names.insert(node.name);
    }
  }
  return names;
}

/// Calls visit(key, member) for every member of a Node but its operation and operands.
template <class AnyNode, class Visit>
void for_each_node_field(AnyNode& node, const Visit& visit) {
  visit("width", node.width);
  visit("name", node.name);
  visit("number", node.number);
  visit("kind", node.activation.kind);
  visit("alpha", node.activation.alpha);
  visit("beta", node.activation.beta);
}

// ---- Writing -----------------------------------------------------------------------------------

/// A double is its bits in hexadecimal, which keeps infinities and NaNs.
template <class Field>
std::string node_field_text(const Field& value) {
  if constexpr (std::is_same_v<Field, double>) {
    char digits[16];
    return {digits, std::to_chars(digits, std::end(digits), bits_of(value), 16).ptr};
  } else if constexpr (std::is_same_v<Field, std::string>) {
    return value;
  } else {
    return field_text(value);
  }
}

inline std::string node_text(const Node& node) {
  std::string text = traits_of(node.op).name;
  for (const Index operand : node.operands) text += ' ' + std::to_string(operand);
  Metadata defaults;
  const Node plain = {node.op};
  for_each_node_field(plain,
                      [&](auto key, auto& value) { defaults[key] = node_field_text(value); });
  for_each_node_field(node, [&](const std::string& key, auto& value) {
    const std::string field = node_field_text(value);
    if (field != defaults[key]) text += ' ' + key + '=' + field;
  });
  return text;
}

inline void add_graphs(const List<StoredGraph>& graphs, Metadata& metadata) {
  for (Index layer = 0; layer < graphs.count(); ++layer) {
    std::string& text = metadata[kGraphKeys[layer]];
    for (const Node& node : graphs[layer]) text += (text.empty() ? "" : ";") + node_text(node);
  }
}

// ---- Reading -----------------------------------------------------------------------------------

/// Removes all up to and including the first `end`, and returns what was before that.
inline std::string_view take_until(std::string_view& text, char end) {
  const std::string_view first = text.substr(0, text.find(end));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

template <class Integer>
bool parse_integer(std::string_view text, Integer& value, int base = 10) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc{} && end == text.data() + text.size();
}

template <class Field>
bool parse_node_field(std::string_view text, Field& value) {
  if constexpr (std::is_same_v<Field, double>) {
    std::uint64_t bits = 0;
    const bool is_valid = parse_integer(text, bits, 16);
    value = read<double>(&bits);
    return is_valid;
  } else if constexpr (std::is_same_v<Field, std::string>) {
    value = text;
    return true;
  } else if constexpr (std::is_same_v<Field, Index>) {
    return parse_integer(text, value);
  } else {
    return parse_field({}, std::string(text), value).ok();
  }
}

/// Parses a node, and adds to the count of `operands`. A failure's text is to follow its number.
inline Status parse_node(std::string_view text, Node& node, Index& operands) {
  // More than any word that is valid, and few enough to quote.
  constexpr std::size_t kMaxWord = 64;
  const auto next_word = [&] { return std::string(take_until(text, ' ').substr(0, kMaxWord + 1)); };
  const std::string op = next_word();
  const OpTraits* const traits = find_op(op);
  if (!traits) return fail(Code::kBadFile, "has the unknown operation '%s'", op.c_str());
  node.op = traits->op;

  std::set<std::string> seen;
  while (!text.empty()) {
    const std::string word = next_word();
    std::string_view value = word;
    const std::string key(take_until(value, '='));
    bool is_valid = false;
    if (Index operand = 0; parse_integer(word, operand)) {
      if (++operands > kMaxOperands)
        return fail(Code::kBadFile, "takes the graph past %" PRId64 " operands", operands - 1);
      node.operands.push_back(operand);
      is_valid = true;
    } else if (seen.insert(key).second) {
      for_each_node_field(node, [&](const char* name, auto& field) {
        if (key == name) is_valid = parse_node_field(value, field);
      });
    }
    if (!is_valid || word.size() > kMaxWord)
      return fail(Code::kBadFile, "cannot have '%s'", word.c_str());
  }
  return {};
}

/// Parses a graph. It stops at the limits, so the result is small whatever the text is.
inline Status parse_graph(const char* key, std::string_view text, StoredGraph& graph) {
  Index operands = 0;
  do {
    if (graph.count() == kMaxNodes)
      return fail(Code::kBadFile, "%s has more than %" PRId64 " operations", key, kMaxNodes);
    const Status parsed = parse_node(take_until(text, ';'), graph.emplace_back(), operands);
    if (!parsed.ok()) {
      return fail(Code::kBadFile, "node %" PRId64 " of %s %s", graph.count() - 1, key,
                  parsed.message());
    }
  } while (!text.empty());
  return {};
}

/// Moves as many graphs as there are out of the metadata.
inline Status take_graphs(Metadata& metadata, List<StoredGraph>& graphs) {
  for (const char* const key : kGraphKeys) {
    const auto text = metadata.extract(key);
    if (!text) break;
    RNNKIT_RETURN_IF_ERROR(parse_graph(key, text.mapped(), graphs.emplace_back()));
  }
  return {};
}

inline Status check_graph_count(const Config& config, Index count) {
  if (count < graph_count(config))
    return fail(Code::kBadFile, "the metadata lacks %s", kGraphKeys[count]);
  if (count == graph_count(config)) return {};
  return fail(Code::kBadFile, "the model has no place for %s", kGraphKeys[count - 1]);
}

/// Records the nodes as a definition would, so they pass the same checks. Each must come out as it
/// was stored.
inline void replay(const StoredGraph& stored, Graph& graph) {
  for (Index index = 0; index < stored.count(); ++index) {
    const Index added = index == 0 ? 0 : graph.add(stored[index]);
    if (added == kNone) return;
    if (added != index) {
      return graph.refuse(
          fail(kInvalid, "node %" PRId64 " declares %s again", index, stored[index].name.c_str()));
    }
    if (const std::string text = node_text(graph.nodes()[index]); text != node_text(stored[index]))
      return graph.refuse(fail(kInvalid, "node %" PRId64 " should be '%s'", index, text.c_str()));
  }
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
