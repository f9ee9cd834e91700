// Lists that never allocate.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit::detail {

/// value = {}, for a type whose default is all zeros. Beyond a line, GCC would use a string
/// instruction, which takes longer to start than this does in all.
template <class T>
RNNKIT_INLINE T& clear(T& value) {
  static_assert(std::is_trivial_v<T> && sizeof value % sizeof(void*) == 0);
  constexpr std::uintptr_t kZero = 0;
  RNNKIT_UNROLL
  for (std::size_t byte = 0; byte < sizeof value; byte += sizeof kZero)
    std::memcpy(reinterpret_cast<char*>(&value) + byte, &kZero, sizeof kZero);
  return value;
}

/// Unused elements are left uninitialised, so a large capacity costs no time.
template <class T, Index Capacity>
class StaticVector {
 public:
  RNNKIT_INLINE void push_back(const T& value) { values_[size_++] = value; }
  /// The element that grow() would add, to fill in first.
  RNNKIT_INLINE T& next() { return values_[size_]; }
  RNNKIT_INLINE void grow() { ++size_; }

  RNNKIT_INLINE Index size() const { return size_; }
  RNNKIT_INLINE const T& operator[](Index index) const { return values_[index]; }
  RNNKIT_INLINE const T* begin() const { return values_; }
  RNNKIT_INLINE const T* end() const { return values_ + size_; }

 private:
  Index size_ = 0;
  T values_[Capacity];
};

/// Holds a few values itself, or refers to any number that something else owns.
template <class T, Index Capacity>
class SmallList {
 public:
  RNNKIT_INLINE void push_back(const T& value) { own_[size_++] = value; }
  RNNKIT_INLINE T& emplace_back() { return clear(own_[size_++]); }
  RNNKIT_INLINE T& own(Index index) { return own_[index]; }

  RNNKIT_INLINE void refer_to(const T* first, Index count) {
    others_ = first;
    size_ = count;
  }

  RNNKIT_INLINE Index size() const { return size_; }
  RNNKIT_INLINE const T& operator[](Index index) const { return begin()[index]; }
  RNNKIT_INLINE const T* begin() const { return others_ ? others_ : own_; }
  RNNKIT_INLINE const T* end() const { return begin() + size_; }

 private:
  Index size_ = 0;
  const T* others_ = nullptr;
  T own_[Capacity];
};

}  // namespace rnnkit::detail
