#include "support/memory.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <system_error>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

namespace rnnkit::test {
namespace {

constexpr unsigned char kPoison = 0xFF;
constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kMargin = 4 * kCacheLine;

bool all_poison(const unsigned char* first, const unsigned char* last) {
  // Each byte equals the next, which memcmp finds much faster than a loop.
  return first == last ||
         (*first == kPoison &&
          std::memcmp(first, first + 1, static_cast<std::size_t>(last - first - 1)) == 0);
}

}  // namespace

Memory::Memory(std::size_t bytes, Guard guard, std::size_t offset_in_line)
    : guard_(bytes == 0 ? Guard::kNone : guard), bytes_(bytes) {
  if (guard_ == Guard::kNone) {
    capacity_ = bytes + 2 * (kMargin + kCacheLine);
    storage_ = Storage(new unsigned char[capacity_], std::default_delete<unsigned char[]>());
    start_ = kMargin + kCacheLine + offset_in_line -
             reinterpret_cast<std::uintptr_t>(storage_.get()) % kCacheLine;
  } else {
    map_between_guard_pages();
  }
  std::memset(storage_.get(), kPoison, capacity_);
}

void Memory::map_between_guard_pages() {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  capacity_ = (bytes_ + page - 1) / page * page;
  start_ = guard_ == Guard::kFront ? 0 : capacity_ - bytes_;
  const std::size_t length = capacity_ + 2 * page;
  void* const pages = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  storage_ = Storage(static_cast<unsigned char*>(pages) + page,
                     [pages, length](unsigned char* /*first*/) { munmap(pages, length); });
  set_read_only(false);
}

void Memory::set_read_only(bool read_only) {
  if (guard_ == Guard::kNone) return;
  if (mprotect(storage_.get(), capacity_, read_only ? PROT_READ : PROT_READ | PROT_WRITE) != 0) {
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
}

std::vector<unsigned char> Memory::contents() const {
  return {&storage_[start_], &storage_[start_ + bytes_]};
}

std::size_t Memory::checksum() const {
  // Fletcher's two sums, so that the order of the words counts too.
  std::size_t sum = 0;
  std::size_t sum_of_sums = 0;
  for (std::size_t offset = 0; offset + sizeof sum <= capacity_; offset += sizeof sum) {
    std::size_t word = 0;
    std::memcpy(&word, &storage_[offset], sizeof word);
    sum += word ^ word >> 4 * sizeof word;
    sum_of_sums += sum;
  }
  return sum_of_sums + (sum << 1);
}

bool Memory::margins_intact() const {
  return all_poison(storage_.get(), &storage_[start_]) &&
         all_poison(&storage_[start_ + bytes_], storage_.get() + capacity_);
}

bool Memory::poisoned(std::size_t first, std::size_t last) const {
  return all_poison(&storage_[start_ + first], &storage_[start_ + last]);
}

void Memory::poison() { std::fill_n(&storage_[start_], bytes_, kPoison); }

void Memory::relocate() {
  Memory moved(bytes_, guard_, kCacheLine - kMallocAlignment);
  std::copy_n(&storage_[start_], bytes_, &moved.storage_[moved.start_]);
  poison();
  // Kept alive, so that a stale pointer finds NaN and not whatever is allocated next.
  moved.abandoned_ = std::move(storage_);
  *this = std::move(moved);
}

}  // namespace rnnkit::test
