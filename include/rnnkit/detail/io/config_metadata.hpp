// A Config as the text of a file's metadata. Files outlive releases, so no spelling here changes.
#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <locale>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "rnnkit/detail/io/safetensors_header.hpp"
#include "rnnkit/detail/util/float_bits.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Index kFileVersion = 1;
inline constexpr char kOurKeys[] = "rnnkit.";
inline constexpr char kVersionKey[] = "rnnkit.version";
inline constexpr char kPrefixKey[] = "rnnkit.prefix";

/// A type's values, in its order.
using Spellings = std::vector<const char*>;
inline Spellings spellings(bool /*type*/) { return {"false", "true"}; }
inline Spellings spellings(Cell /*type*/) {
  return {"", "rnn_relu", "rnn_tanh", "lstm", "gru", "custom"};
}
inline Spellings spellings(Direction /*type*/) { return {"forward", "reverse", "bidirectional"}; }
inline Spellings spellings(Bias /*type*/) { return {"none", "input", "both"}; }
inline Spellings spellings(Precision /*type*/) {
  return {"full", "float16", "bfloat16", "int8", "int16"};
}
inline Spellings spellings(ActivationKind /*type*/) {
  return {"default",          "sigmoid",     "tanh",         "relu", "affine",   "leaky_relu",
          "thresholded_relu", "scaled_tanh", "hard_sigmoid", "elu",  "softsign", "softplus"};
}

/// Calls visit(key, member) for every member of a Config.
template <class AnyConfig, class Visit>
void for_each_field(AnyConfig& config, const Visit& visit) {
  const auto field = [&](const std::string& name, auto& value) { visit(kOurKeys + name, value); };
  field("cell", config.cell);
  field("input_size", config.input_size);
  field("hidden_size", config.hidden_size);
  field("num_layers", config.num_layers);
  field("direction", config.direction);
  field("bias", config.bias);
  field("projection_size", config.projection_size);
  field("peephole", config.peephole);
  field("coupled_gates", config.coupled_gates);
  field("gru_reset_before", config.gru_reset_before);
  field("gate_clip", config.gate_clip);
  field("cell_clip_min", config.cell_clip_min);
  field("cell_clip_max", config.cell_clip_max);
  field("precision", config.precision);
  field("skip_input", config.skip_input);
  field("sum_directions", config.sum_directions);
  for (int direction = 0; direction < 2; ++direction) {
    for (int place = 0; place < 3; ++place) {
      const std::string name = "activations." + std::to_string(direction) + '.' + "fgh"[place];
      field(name + ".kind", config.activations[direction][place].kind);
      field(name + ".alpha", config.activations[direction][place].alpha);
      field(name + ".beta", config.activations[direction][place].beta);
    }
  }
}

template <class Field>
inline constexpr bool kIsNumber = std::is_same_v<Field, Index> || std::is_same_v<Field, double>;

/// Empty for a number that is not finite, which in a valid config is the default.
template <class Field>
std::string field_text(const Field& value) {
  if constexpr (kIsNumber<Field>) {
    return is_finite(static_cast<double>(value)) ? nlohmann::json(value).dump() : "";
  } else {
    return spellings(value)[static_cast<std::size_t>(value)];
  }
}

template <class Field>
Status parse_field(const std::string& key, const std::string& text, Field& value) {
  if constexpr (kIsNumber<Field>) {
    std::istringstream stream(text);
    stream.imbue(std::locale::classic());
    if (stream >> value && stream.eof()) return {};
  } else {
    const Spellings names = spellings(value);
    for (std::size_t index = 0; index < names.size(); ++index) {
      value = static_cast<Field>(index);
      if (text == names[index]) return {};
    }
  }
  return fail(Code::kBadFile, "%s has the unknown value '%s'", key.c_str(), text.c_str());
}

/// For a valid config. Members that have their defaults are left out.
inline Metadata to_metadata(const Config& config, const std::string& prefix) {
  Metadata metadata{
      {"format", "pt"}, {kVersionKey, field_text(kFileVersion)}, {kPrefixKey, prefix}};
  const Config defaults;
  for_each_field(config, [&](const auto& key, auto& value) { metadata[key] = field_text(value); });
  for_each_field(defaults, [&](const auto& key, auto& value) {
    if (metadata[key] == field_text(value)) metadata.erase(key);
  });
  return metadata;
}

/// Whether any key is ours.
inline bool has_config(const Metadata& metadata) {
  const auto first = metadata.lower_bound(kOurKeys);
  return first != metadata.end() && first->first.rfind(kOurKeys, 0) == 0;
}

/// Passes a file that has no config.
inline Status check_version(const Metadata& metadata) {
  if (!has_config(metadata)) return {};
  const auto found = metadata.find(kVersionKey);
  if (found == metadata.end()) return fail(Code::kBadFile, "the metadata lacks %s", kVersionKey);
  Index version = 0;
  RNNKIT_RETURN_IF_ERROR(parse_field(found->first, found->second, version));
  if (version == kFileVersion) return {};
  return fail(Code::kUnsupported,
              "the file has format version %" PRId64 ", but this rnnkit reads version %" PRId64,
              version, kFileVersion);
}

/// `config` starts with its defaults. A key of ours that is not known would change the model in
/// some way, so it is refused.
inline Status from_metadata(Metadata metadata, Config& config, std::string& prefix) {
  Status result;
  for_each_field(config, [&](const std::string& key, auto& value) {
    const auto field = metadata.extract(key);
    if (field && result.ok()) result = parse_field(key, field.mapped(), value);
  });
  prefix = metadata[kPrefixKey];
  metadata.erase(kPrefixKey);
  metadata.erase(kVersionKey);
  if (!has_config(metadata)) return result;
  return fail(Code::kBadFile, "the metadata has the unknown key %s",
              metadata.lower_bound(kOurKeys)->first.c_str());
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
