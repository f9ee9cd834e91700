// Cutting a caller's buffer into arrays. The same code measures a buffer and carves it, so the two
// cannot disagree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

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

  /// An array that starts beyond `capacity` bytes is measured, and comes out null. Use none until
  /// bytes() is known to fit.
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

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
