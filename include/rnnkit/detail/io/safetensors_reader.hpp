// Reading tensors from a safetensors file: the header's length in 8 bytes, the header, the data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <vector>

#include "rnnkit/detail/io/io_error.hpp"
#include "rnnkit/detail/io/safetensors_header.hpp"
#include "rnnkit/detail/simd/types.hpp"
#include "rnnkit/detail/util/float_bits.hpp"
#include "rnnkit/detail/util/matrix.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The size of a value, or 0 for a type that is not read.
inline Index value_bytes(const std::string& dtype) {
  if (dtype == "F64") return 8;
  if (dtype == "F32") return 4;
  return dtype == "F16" || dtype == "BF16" ? 2 : 0;
}

inline float stored_value(float value) { return value; }
inline double stored_value(double value) { return value; }

inline float stored_value(BFloat16 half) {
  const std::uint32_t bits = static_cast<std::uint32_t>(half) << 16;
  return read<float>(&bits);
}

inline float stored_value(Float16 half) {
  const auto given = static_cast<std::uint32_t>(half);
  const std::uint32_t exponent = given >> 10 & 31, mantissa = given & 1023;
  std::uint32_t bits = (exponent == 31 ? 255 : exponent + 127 - 15) << 23 | mantissa << 13;
  if (exponent == 0) bits = bits_of(static_cast<float>(mantissa) * 0x1p-24F);
  bits |= given >> 15 << 31;
  return read<float>(&bits);
}

/// What a file that is not safetensors is instead, from its first bytes; or null.
inline const char* foreign_kind(std::string_view start) {
  const auto starts_with = [&](std::string_view magic) { return start.rfind(magic, 0) == 0; };
  if (start.empty()) return "empty";
  if (starts_with("PK\3\4")) return "a zip archive, as from torch.save; use rnnkit convert";
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
    return "a pickle, as from torch.save; use rnnkit convert";
  if (starts_with("version https://git-lfs")) return "a Git LFS pointer; run git lfs pull";
  // Protobuf's field 1, ir_version, and then producer_name or the graph.
  if (start.size() > 2 && start[0] == '\x08' && (start[2] == '\x12' || start[2] == '\x3A'))
    return "probably an ONNX model; use rnnkit convert";
  return nullptr;
}

/// The tensors must cover the data exactly. So no byte is read twice, and the file's size bounds
/// the memory that they need.
inline Status check_offsets(const SafetensorsHeader& header, Index data_bytes) {
  std::vector<std::tuple<Index, Index, const char*>> extents;
  for (const auto& [name, tensor] : header.tensors) {
    if (tensor.end < tensor.begin)
      return fail(Code::kBadFile, "%s ends before it begins", name.c_str());
    const Index size = value_bytes(tensor.dtype);
    if (size > 0 && value_count(tensor.shape) * size != tensor.end - tensor.begin) {
      return fail(Code::kBadFile, "%s has the wrong length, %" PRId64 " bytes, for %s %s",
                  name.c_str(), tensor.end - tensor.begin, tensor.dtype.c_str(),
                  shape_text(tensor.shape).c_str());
    }
    extents.emplace_back(tensor.begin, tensor.end, name.c_str());
  }
  std::sort(extents.begin(), extents.end());
  Index covered = 0;
  for (const auto& [begin, end, name] : extents) {
    if (begin < covered) return fail(Code::kBadFile, "%s overlaps another tensor", name);
    if (begin > covered) return fail(Code::kBadFile, "there is a gap before %s", name);
    if (end > data_bytes)
      return fail(Code::kBadFile, "the file is cut off before the end of %s", name);
    covered = end;
  }
  if (covered == data_bytes) return {};
  return fail(Code::kBadFile, "%" PRId64 " bytes follow the last tensor", data_bytes - covered);
}

class SafetensorsReader {
 public:
  /// Reads and checks the header.
  Status open(const std::filesystem::path& path) {
    std::error_code error;
    const auto file_bytes = static_cast<Index>(std::filesystem::file_size(path, error));
    if (error) return io_error(error);
    file_.open(path, std::ios::binary);
    if (!file_) return io_error();

    constexpr Index kTellingBytes = 32;
    std::string text;
    RNNKIT_RETURN_IF_ERROR(read_text(0, std::min(file_bytes, kTellingBytes), text));
    const Index length = file_bytes > kHeaderLengthBytes ? read<Index>(text.data()) : 0;
    if (length <= 0 || length > kMaxHeaderBytes || text[kHeaderLengthBytes] != '{') {
      if (const char* const kind = foreign_kind(text))
        return fail(Code::kBadFile, "not a safetensors file: it is %s", kind);
      return fail(Code::kBadFile,
                  "not a safetensors file: it starts with no header of at most %" PRId64 " bytes",
                  kMaxHeaderBytes);
    }
    data_start_ = kHeaderLengthBytes + length;
    if (data_start_ > file_bytes)
      return fail(Code::kBadFile, "the file is cut off inside its header");
    RNNKIT_RETURN_IF_ERROR(read_text(kHeaderLengthBytes, length, text));
    RNNKIT_RETURN_IF_ERROR(parse_header(text, header_));
    return check_offsets(header_, file_bytes - data_start_);
  }

  const SafetensorsHeader& header() const { return header_; }

  /// Finds a tensor that read_values() can read.
  Status find(const std::string& name, const StoredTensor*& tensor) const {
    const auto found = header_.tensors.find(name);
    if (found == header_.tensors.end())
      return fail(Code::kBadFile, "the file has no tensor %s", name.c_str());
    tensor = &found->second;
    if (value_bytes(tensor->dtype) > 0) return {};
    return fail(Code::kUnsupported, "%s is %s, not F64, F32, F16 or BF16", name.c_str(),
                tensor->dtype.c_str());
  }

  /// Reads a tensor whose name find() accepts, converting it to T.
  template <class T>
  Status read_values(const std::string& name, T* values) {
    const StoredTensor& tensor = header_.tensors.at(name);
    if (tensor.dtype == "F64") return read_as<double>(name, tensor, values);
    if (tensor.dtype == "F32") return read_as<float>(name, tensor, values);
    if (tensor.dtype == "F16") return read_as<Float16>(name, tensor, values);
    return read_as<BFloat16>(name, tensor, values);
  }

 private:
  Status read_text(Index offset, Index bytes, std::string& text) {
    text.resize(static_cast<std::size_t>(bytes));
    if (file_.seekg(offset).read(text.data(), bytes)) return {};
    return file_.eof() ? fail(Code::kIo, "the file has shrunk") : io_error();
  }

  template <class Stored, class T>
  Status read_as(const std::string& name, const StoredTensor& tensor, T* values) {
    constexpr Index kChunkBytes = 1 << 16;  // Spares a second copy of a large tensor.
    std::string chunk;
    for (Index offset = tensor.begin; offset < tensor.end; offset += kChunkBytes) {
      RNNKIT_RETURN_IF_ERROR(
          read_text(data_start_ + offset, std::min(kChunkBytes, tensor.end - offset), chunk));
      for (std::size_t at = 0; at < chunk.size(); at += sizeof(Stored), ++values) {
        const auto value = stored_value(read<Stored>(&chunk[at]));
        *values = static_cast<T>(value);
        if (sizeof value > sizeof(T) && is_finite(value) && !is_finite(*values)) {
          return fail(Code::kOverflow, "%s holds %g, too large for float", name.c_str(),
                      double{value});
        }
      }
    }
    return {};
  }

  std::ifstream file_;
  SafetensorsHeader header_;
  Index data_start_ = 0;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
