// The memory that the module lends to the library.
#pragma once

#include <cstddef>
#include <memory>

#include <rnnkit/api.hpp>

namespace native {

/// Uninitialised, unlike a vector.
struct Bytes {
  explicit Bytes(std::size_t size = 0)
      : data(size > 0 ? new std::byte[size] : nullptr), count(size) {}

  template <class Buffer>
  Buffer lend() const {
    return {data.get(), count};
  }

  std::unique_ptr<std::byte[]> data;
  std::size_t count;
};

/// A thread keeps its workspace between calls, unless it is large: fresh pages cost more than a
/// short call does.
class Workspace {
 public:
  explicit Workspace(std::size_t bytes) {
    constexpr std::size_t kMostKept = std::size_t{64} << 20;
    static thread_local Bytes kept;
    Bytes& chosen = bytes > kMostKept ? own_ : kept;
    if (chosen.count < bytes) chosen = Bytes(bytes);
    buffer_ = chosen.lend<rnnkit::Workspace>();
  }

  operator rnnkit::Workspace() const { return buffer_; }

 private:
  Bytes own_;
  rnnkit::Workspace buffer_;
};

}  // namespace native
