#include "support/memory.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

namespace rnnkit::test {
namespace {

constexpr unsigned char kPoison = 0xFF;
constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kMargin = 4 * kCacheLine;

bool all_poison(const unsigned char* first, const unsigned char* last) {
  return std::all_of(first, last, [](unsigned char byte) { return byte == kPoison; });
}

}  // namespace

Memory::Memory(std::size_t bytes, std::size_t offset_in_line)
    : storage_(bytes + 2 * (kMargin + kCacheLine), kPoison),
      start_(kMargin + kCacheLine + offset_in_line -
             reinterpret_cast<std::uintptr_t>(storage_.data()) % kCacheLine),
      bytes_(bytes) {}

std::vector<unsigned char> Memory::contents() const {
  return {&storage_[start_], &storage_[start_ + bytes_]};
}

std::size_t Memory::checksum() const {
  // Fletcher's two sums, so that the order of the words counts too.
  std::size_t sum = 0;
  std::size_t sum_of_sums = 0;
  for (std::size_t offset = 0; offset + sizeof sum <= storage_.size(); offset += sizeof sum) {
    std::size_t word = 0;
    std::memcpy(&word, &storage_[offset], sizeof word);
    sum += word ^ word >> 4 * sizeof word;
    sum_of_sums += sum;
  }
  return sum_of_sums + (sum << 1);
}

bool Memory::margins_intact() const {
  return all_poison(storage_.data(), &storage_[start_]) &&
         all_poison(&storage_[start_ + bytes_], storage_.data() + storage_.size());
}

bool Memory::poisoned(std::size_t first, std::size_t last) const {
  return all_poison(&storage_[start_ + first], &storage_[start_ + last]);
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
