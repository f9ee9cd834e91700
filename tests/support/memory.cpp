#include "support/memory.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace rnnkit::test {
namespace {

constexpr unsigned char kPoison = 0xFF;
constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kMargin = 4 * kCacheLine;

}  // namespace

Memory::Memory(std::size_t bytes, std::size_t offset_in_line)
    : storage_(bytes + 2 * (kMargin + kCacheLine), kPoison),
      start_(kMargin + kCacheLine + offset_in_line -
             reinterpret_cast<std::uintptr_t>(storage_.data()) % kCacheLine),
      bytes_(bytes) {}

std::vector<unsigned char> Memory::contents() const {
  return {&storage_[start_], &storage_[start_ + bytes_]};
}

bool Memory::margins_intact() const {
  const auto poisoned = [](unsigned char byte) { return byte == kPoison; };
  return std::all_of(storage_.data(), &storage_[start_], poisoned) &&
         std::all_of(&storage_[start_ + bytes_], storage_.data() + storage_.size(), poisoned);
}

void Memory::poison() { std::fill_n(&storage_[start_], bytes_, kPoison); }

void Memory::relocate() {
  Memory moved(bytes_, kCacheLine - kMallocAlignment);
  std::copy_n(&storage_[start_], bytes_, &moved.storage_[moved.start_]);
  poison();
  // Kept alive, so that a stale pointer finds NaN and not whatever is allocated next.
  moved.abandoned_ = std::move(storage_);
  *this = std::move(moved);
}

}  // namespace rnnkit::test
