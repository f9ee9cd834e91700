// Writing tensors of one type as a safetensors file.
#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "rnnkit/detail/io/replace_file.hpp"
#include "rnnkit/detail/io/safetensors_header.hpp"
#include "rnnkit/types/span.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class SafetensorsWriter {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>);

 public:
  void set_metadata(const Metadata& metadata) { header_[kMetadataKey] = metadata; }

  /// Adds a tensor, whose values must last until write().
  Status add(const std::string& name, const TensorShape& shape, Span<const T> values) {
    if (header_.contains(name)) return fail(kInvalid, "the name %s is taken", name.c_str());
    if (shape.size() > kMaxAxes) return fail(kInvalid, "%s has too many axes", name.c_str());
    if (value_count(shape) != static_cast<Index>(values.count)) {
      return fail(kInvalid, "%s has %zu values, but the shape %s", name.c_str(), values.count,
                  shape_text(shape).c_str());
    }
    data_.emplace_back(reinterpret_cast<const char*>(values.data), values.count * sizeof(T));
    header_[name] = {{"dtype", std::is_same_v<T, float> ? "F32" : "F64"},
                     {"shape", shape},
                     {"data_offsets", {data_bytes_, data_bytes_ + data_.back().size()}}};
    data_bytes_ += data_.back().size();
    return {};
  }

  Status write(const std::filesystem::path& path) const {
    // The two differ only where the default handler would throw.
    using OnError = nlohmann::json::error_handler_t;
    std::string text = header_.dump(-1, ' ', false, OnError::replace);
    if (text != header_.dump(-1, ' ', false, OnError::ignore))
      return fail(kInvalid, "the prefix or a tensor's name is not UTF-8");
    while (text.size() % sizeof(double) != 0) text += ' ';  // Aligns the data, for mmap.
    const auto length = static_cast<Index>(text.size());
    RNNKIT_RETURN_IF_ERROR(check_size("the header's length", length, 0, kMaxHeaderBytes));

    std::vector<std::string_view> pieces = data_;
    pieces.insert(pieces.begin(), {{reinterpret_cast<const char*>(&length), sizeof length}, text});
    return replace_file(path, pieces);
  }

 private:
  nlohmann::json header_ = nlohmann::json::object();
  std::vector<std::string_view> data_;
  std::size_t data_bytes_ = 0;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
