// A Config as the text of a file's metadata. Files outlive releases, so no spelling here changes.
#pragma once

#include <nlohmann/json.hpp>

#include <array>
#include <cstddef>
#include <locale>
#include <sstream>
#include <string>
#include <type_traits>

#include "rnnkit/detail/io/safetensors_header.hpp"
#include "rnnkit/detail/util/float_bits.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Index kFileVersion = 1;
inline constexpr char kOurKeys[] = "rnnkit.";
inline constexpr char kVersionKey[] = "rnnkit.version";
inline constexpr char kPrefixKey[] = "rnnkit.prefix";

/// The spellings of a bool, as config.hpp has those of the enumerations.
constexpr auto names_of(bool /*type*/) { return std::array{"false", "true"}; }

/// Calls visit(key, value) for every number, flag and enumerator in a Config.
template <class AnyConfig, class Visit>
void for_each_key(AnyConfig& config, const Visit& visit) {
  for_each_field(config, [&](const char* name, auto& field) {
    const std::string key = std::string(kOurKeys) + name;
    if constexpr (std::is_array_v<std::remove_reference_t<decltype(field)>>) {
      for (int index = 0; index < 6; ++index) {
        auto& activation = field[index / 3][index % 3];
        const std::string own = key + '.' + std::to_string(index / 3) + '.' + "fgh"[index % 3];
        visit(own + ".kind", activation.kind);
        visit(own + ".alpha", activation.alpha);
        visit(own + ".beta", activation.beta);
      }
    } else {
      visit(key, field);
    }
  });
}

template <class Field>
inline constexpr bool kIsNumber = std::is_same_v<Field, Index> || std::is_same_v<Field, double>;

/// A field as text; empty for a number that is not finite, which in a valid config is the default.
template <class Field>
std::string field_text(const Field& value) {
  if constexpr (kIsNumber<Field>) {
    return is_finite(static_cast<double>(value)) ? nlohmann::json(value).dump() : "";
  } else {
    return names_of(value)[static_cast<std::size_t>(value)];
  }
}

template <class Field>
Status parse_field(const std::string& key, const std::string& text, Field& value) {
  if constexpr (kIsNumber<Field>) {
    std::istringstream stream(text);
    stream.imbue(std::locale::classic());
    if (stream >> value && stream.eof()) return {};
  } else {
    const auto names = names_of(value);
    for (std::size_t index = 0; index < names.size(); ++index) {
      value = static_cast<Field>(index);
      if (text == names[index]) return {};
    }
  }
  return fail(Code::kBadFile, "%s has the unknown value '%s'", key.c_str(), text.c_str());
}

/// The keys of a valid config. Members that have their defaults are left out.
inline Metadata to_metadata(const Config& config, const std::string& prefix) {
  Metadata metadata{
      {"format", "pt"}, {kVersionKey, field_text(kFileVersion)}, {kPrefixKey, prefix}};
  const Config defaults;
  for_each_key(config, [&](const auto& key, auto& value) { metadata[key] = field_text(value); });
  for_each_key(defaults, [&](const auto& key, auto& value) {
    if (metadata[key] == field_text(value)) metadata.erase(key);
  });
  return metadata;
}

/// Whether any key is one that rnnkit writes.
inline bool has_config(const Metadata& metadata) {
  const auto first = metadata.lower_bound(kOurKeys);
  return first != metadata.end() && first->first.rfind(kOurKeys, 0) == 0;
}

/// Checks the version of the format. A file that has no config passes.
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
  for_each_key(config, [&](const std::string& key, auto& value) {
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
