// Parsing the JSON header of a safetensors file:
//
//   {"__metadata__": {"key": "text"},
//    "name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rnnkit/detail/util/errors.hpp"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "rnnkit's model files need a little-endian machine"
#endif

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Index kHeaderLengthBytes = 8;
inline constexpr Index kMaxHeaderBytes = 100'000'000;  ///< The format's own limit.
inline constexpr std::size_t kMaxAxes = 64;
inline constexpr char kMetadataKey[] = "__metadata__";

using TensorShape = std::vector<Index>;
using Metadata = std::map<std::string, std::string>;

/// The product of a shape; -1 if an axis is negative, or no file could hold so many values.
inline Index value_count(const TensorShape& shape) {
  constexpr Index kMost = std::numeric_limits<Index>::max() / Index{sizeof(double)};
  Index count = 1;
  for (const Index axis : shape) {
    if (axis < 0 || (axis > 0 && count > kMost / axis)) return -1;
    count *= axis;
  }
  return count;
}

inline std::string shape_text(const TensorShape& shape) { return nlohmann::json(shape).dump(); }

struct StoredTensor {
  std::string dtype;
  TensorShape shape;
  Index begin = 0;  ///< In bytes, from the end of the header.
  Index end = 0;
};

struct SafetensorsHeader {
  Metadata metadata;
  std::map<std::string, StoredTensor> tensors;
};

/// A handler for json::sax_parse. It stops at the first token that a header cannot have there, so
/// nesting costs nothing and no tree is built.
class HeaderParser {
 public:
  explicit HeaderParser(SafetensorsHeader& header) : header_(header) {}

  const Status& status() const { return status_; }

  bool start_object(std::size_t /*size*/) { return ++depth_ <= kInEntry || unexpected("object"); }

  bool key(const std::string& text) {
    (depth_ == kInHeader ? name_ : field_) = text;
    return !is_repeated() || stop("has a key twice");
  }

  bool string(const std::string& text) {
    if (depth_ != kInEntry || !(in_metadata() || field_ == "dtype")) return unexpected("string");
    (in_metadata() ? header_.metadata[field_] : entry_.dtype.emplace()) = text;
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    if (depth_ != kInEntry || in_metadata() || (field_ != "shape" && field_ != "data_offsets"))
      return unexpected("array");
    array().emplace();
    depth_ = kInArray;
    return true;
  }

  bool number_unsigned(std::uint64_t value) {
    if (depth_ != kInArray) return unexpected("number");
    if (value > std::uint64_t{std::numeric_limits<Index>::max()}) return stop("has a huge number");
    if (array()->size() == kMaxAxes) return stop("has too many axes");
    array()->push_back(static_cast<Index>(value));
    return true;
  }

  bool end_array() {
    depth_ = kInEntry;
    return true;
  }

  bool end_object() {
    if (depth_-- == kInHeader || in_metadata()) return true;
    if (!entry_.dtype || !entry_.shape || !entry_.offsets || entry_.offsets->size() != 2)
      return stop("lacks a dtype, a shape or two data_offsets");
    header_.tensors[name_] = {*entry_.dtype, *entry_.shape, entry_.offsets->front(),
                              entry_.offsets->back()};
    entry_ = {};
    return true;
  }

  bool null() { return (depth_ == kInHeader && in_metadata()) || unexpected("null"); }
  bool boolean(bool /*value*/) { return unexpected("boolean"); }
  bool binary(const nlohmann::json::binary_t& /*value*/) { return unexpected("binary value"); }
  bool number_integer(std::int64_t /*value*/) { return unexpected("negative number"); }
  bool number_float(double /*value*/, const std::string& /*text*/) {
    return unexpected("fraction or huge number");
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    status_ = fail(Code::kBadFile, "the header is not valid JSON, at its byte %zu", position);
    return false;
  }

 private:
  static constexpr int kInHeader = 1, kInEntry = 2, kInArray = 3;

  struct Entry {
    std::optional<std::string> dtype;
    std::optional<TensorShape> shape, offsets;
  };

  bool in_metadata() const { return name_ == kMetadataKey; }
  std::optional<TensorShape>& array() { return field_ == "shape" ? entry_.shape : entry_.offsets; }

  bool is_repeated() const {
    if (depth_ == kInHeader)
      return in_metadata() ? !header_.metadata.empty() : header_.tensors.count(name_) > 0;
    if (in_metadata()) return header_.metadata.count(field_) > 0;
    return (field_ == "dtype" && entry_.dtype) || (field_ == "shape" && entry_.shape) ||
           (field_ == "data_offsets" && entry_.offsets);
  }

  bool unexpected(const std::string& token) { return stop("has an unexpected " + token); }

  bool stop(const std::string& problem) {
    status_ = fail(Code::kBadFile, "the header %s, at '%s'", problem.c_str(), name_.c_str());
    return false;
  }

  SafetensorsHeader& header_;
  Status status_;
  int depth_ = 0;
  std::string name_, field_;  ///< The latest keys of the header and of an entry.
  Entry entry_;
};

inline Status parse_header(const std::string& text, SafetensorsHeader& header) {
  HeaderParser parser(header);
  nlohmann::json::sax_parse(text, &parser);
  return parser.status();
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
