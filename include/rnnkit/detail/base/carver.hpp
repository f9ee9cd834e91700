// Cutting a caller's buffer into arrays. The same code measures a buffer and carves it, so the two
// cannot disagree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/base/cache.hpp"
#include "rnnkit/detail/base/matrix.hpp"
#include "rnnkit/detail/base/range.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Matrices of one shape, one after another.
template <class T>
struct Matrices {
  Matrix<T> first;
  Index rows;

  Matrix<T> operator[](Index index) const { return first.from(index * rows); }
};

class Carver {
 public:
  /// Only measures.
  Carver() = default;

  /// What does not fit in `capacity` bytes is measured, and comes out null.
  Carver(void* base, std::size_t capacity)
      : base_(static_cast<std::byte*>(base)), capacity_(base ? capacity : 0) {}

  /// Every array takes whole cache lines. An empty one is null.
  template <class T>
  T* array(Index count) {
    const bool fits = static_cast<std::size_t>(bytes_) < capacity_;
    std::byte* const start = fits && count > 0 ? base_ + bytes_ : nullptr;
    bytes_ += round_up(count * Index{sizeof(T)}, kLineBytes);
    return reinterpret_cast<T*>(start);
  }

  template <class T>
  Matrices<T> matrices(Index count, Index rows, Index stride) {
    return {{array<T>(count * rows * stride), stride}, rows};
  }

  Index bytes() const { return bytes_; }

 private:
  std::byte* base_ = nullptr;
  std::size_t capacity_ = 0;
  Index bytes_ = 0;
};

/// A layout, and the bytes that it takes. Carving touches no memory, so it can precede the check
/// that the buffer has them.
template <class Layout>
struct Carved : Layout {
  template <class... Shape>
  explicit Carved(Carver carver, const Shape&... shape)
      : Layout(shape..., carver), bytes(carver.bytes()) {}

  Index bytes;
};

/// What aligning adds to a workspace.
inline constexpr Index kWorkspaceOverhead = kLineBytes;

inline Carver room_in(Workspace workspace) {
  if (!workspace.data || workspace.bytes < kWorkspaceOverhead) return {};
  return {static_cast<std::byte*>(workspace.data) + gap_to_line(workspace.data),
          workspace.bytes - kWorkspaceOverhead};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
