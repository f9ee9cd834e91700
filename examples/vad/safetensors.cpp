// The file is the length of a JSON header in 8 bytes, the header, and then the tensors' bytes.
#include "safetensors.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>

namespace vad {
namespace {

constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  ///< The format's own limit.

std::string describe(const std::string& dtype, const Safetensors::Shape& shape) {
  return dtype + ' ' + nlohmann::json(shape).dump();
}

}  // namespace

Safetensors::Safetensors(std::string path) : path_(std::move(path)) {
  std::error_code error;
  const std::uint64_t file_bytes = std::filesystem::file_size(path_, error);
  if (error) fail(error.message());

  std::uint64_t header_bytes = 0;
  if (file_bytes >= sizeof header_bytes) read_bytes(0, &header_bytes, sizeof header_bytes);
  if (header_bytes == 0 || header_bytes > kMaxHeaderBytes) fail("not a safetensors file");
  const std::uint64_t data_start = sizeof header_bytes + header_bytes;
  if (data_start > file_bytes) fail("the file is cut off inside its header");
  std::string text(header_bytes, '\0');
  read_bytes(sizeof header_bytes, text.data(), header_bytes);

  try {
    const nlohmann::json header = nlohmann::json::parse(text);
    for (const auto& item : header.items()) {
      if (item.key() == "__metadata__") continue;
      const nlohmann::json& tensor = item.value();
      const auto begin = tensor.at("data_offsets").at(0).get<std::uint64_t>();
      const auto end = tensor.at("data_offsets").at(1).get<std::uint64_t>();
      if (begin > end) fail(item.key() + " ends before it begins");
      if (end > file_bytes - data_start)
        fail("the file is cut off before the end of " + item.key());
      entries_[item.key()] = {tensor.at("dtype").get<std::string>(),
                              tensor.at("shape").get<Shape>(), data_start + begin, end - begin};
    }
  } catch (const nlohmann::json::exception& exception) {
    fail(std::string("not a safetensors header: ") + exception.what());
  }
}

std::vector<float> Safetensors::read(const std::string& name, const Shape& shape) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("no tensor " + name + "; is this another model's file?");
  const Entry& entry = found->second;
  if (entry.dtype != "F32" || entry.shape != shape) {
    fail(name + " is " + describe(entry.dtype, entry.shape) + ", not " + describe("F32", shape));
  }
  std::size_t count = 1;
  for (const std::int64_t size : shape) count *= static_cast<std::size_t>(size);
  if (entry.bytes != count * sizeof(float)) fail(name + " has the wrong length for its shape");

  std::vector<float> values(count);
  read_bytes(entry.offset, values.data(), entry.bytes);
  if (!std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); })) {
    fail(name + " holds a value that is not finite");
  }
  return values;
}

void Safetensors::fail(const std::string& cause) const {
  throw std::runtime_error(path_ + ": " + cause);
}

void Safetensors::read_bytes(std::uint64_t offset, void* destination, std::uint64_t bytes) const {
  std::ifstream file(path_, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes));
  if (!file) fail(std::strerror(errno));
}

}  // namespace vad
