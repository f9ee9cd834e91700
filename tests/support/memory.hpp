// The memory that tests hand to the library.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

namespace rnnkit::test {

/// The end of the bytes that touches an inaccessible page, in place of a margin.
enum class Guard { kNone, kFront, kBack };

/// Exactly the bytes asked for, with no more than malloc's alignment, between two margins that
/// reveal a stray write. Bytes and margins start as NaN in both scalars, which reveals a stray
/// read.
class Memory {
 public:
  Memory() : Memory(0) {}
  explicit Memory(std::size_t bytes, Guard guard = Guard::kNone)
      : Memory(bytes, guard, kMallocAlignment) {}

  /// Null when there are no bytes, like the data() of an empty vector.
  void* data() { return bytes_ == 0 ? nullptr : &storage_[start_]; }
  const void* data() const { return bytes_ == 0 ? nullptr : &storage_[start_]; }
  std::size_t size() const { return bytes_; }
  std::vector<unsigned char> contents() const;
  /// Of the bytes and the margins; cheaper than a copy, to see whether they have changed.
  std::size_t checksum() const;
  bool margins_intact() const;
  /// Whether the bytes from `first` up to `last` are still NaN.
  bool poisoned(std::size_t first, std::size_t last) const;

  /// Fills the bytes with NaN.
  void poison();
  /// Moves the bytes to another place in the cache line, and poisons the old ones.
  void relocate();
  /// While guarded bytes are read-only, any write to them is a fault.
  void set_read_only(bool read_only);

 private:
  static constexpr std::size_t kMallocAlignment = alignof(std::max_align_t);

  using Storage = std::unique_ptr<unsigned char[], std::function<void(unsigned char*)>>;

  Memory(std::size_t bytes, Guard guard, std::size_t offset_in_line);
  void map_between_guard_pages();

  Storage storage_;
  Storage abandoned_;
  Guard guard_;
  std::size_t capacity_ = 0;  ///< Of the storage: the bytes and their margins.
  std::size_t start_ = 0;
  std::size_t bytes_;
};

}  // namespace rnnkit::test
