// Reading float tensors from a safetensors file, on a little-endian machine.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace vad {

/// Throws std::runtime_error, naming the file and the cause, for anything that it cannot read.
class Safetensors {
 public:
  using Shape = std::vector<std::int64_t>;

  explicit Safetensors(std::string path);

  /// Row-major. The tensor must be float32, finite, and of this shape.
  std::vector<float> read(const std::string& name, const Shape& shape) const;

 private:
  struct Entry {
    std::string dtype;
    Shape shape;
    std::uint64_t offset;  ///< From the start of the file.
    std::uint64_t bytes;
  };

  [[noreturn]] void fail(const std::string& cause) const;
  void read_bytes(std::uint64_t offset, void* destination, std::uint64_t bytes) const;

  std::string path_;
  std::map<std::string, Entry> entries_;
};

}  // namespace vad
