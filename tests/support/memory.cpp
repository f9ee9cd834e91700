#include "support/memory.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <map>
#include <system_error>
#include <utility>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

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

// Pages start out inaccessible.
#ifdef _WIN32
std::size_t page_bytes() {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwPageSize;
}
void* map_pages(std::size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_NOACCESS);
}
void unmap_pages(void* pages, std::size_t /*bytes*/) { VirtualFree(pages, 0, MEM_RELEASE); }
bool allow_access(void* pages, std::size_t bytes, bool read_only) {
  DWORD before = 0;
  return VirtualProtect(pages, bytes, read_only ? PAGE_READONLY : PAGE_READWRITE, &before) != 0;
}
int last_error() { return static_cast<int>(GetLastError()); }
#else
std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
void* map_pages(std::size_t bytes) {
  void* const pages = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}
void unmap_pages(void* pages, std::size_t bytes) { munmap(pages, bytes); }
bool allow_access(void* pages, std::size_t bytes, bool read_only) {
  return mprotect(pages, bytes, read_only ? PROT_READ : PROT_READ | PROT_WRITE) == 0;
}
int last_error() { return errno; }
#endif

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
  const std::size_t page = page_bytes();
  capacity_ = (bytes_ + page - 1) / page * page;
  start_ = guard_ == Guard::kFront ? 0 : capacity_ - bytes_;
  const std::size_t length = capacity_ + 2 * page;
  // Mapping and first touching pages would take most of a small case's time.
  thread_local std::map<std::size_t, std::vector<void*>> spare;
  constexpr std::size_t kLongestKept = 1 << 16;
  std::vector<void*>& kept = spare[std::min(length, kLongestKept)];
  void* const pages = kept.empty() ? map_pages(length) : kept.back();
  if (!kept.empty()) kept.pop_back();
  if (!pages) throw std::system_error(last_error(), std::system_category(), "mapping pages");
  storage_ = Storage(static_cast<unsigned char*>(pages) + page, [pages, length](void* /*first*/) {
    length < kLongestKept ? spare[length].push_back(pages) : unmap_pages(pages, length);
  });
  set_read_only(false);
}

void Memory::set_read_only(bool read_only) {
  if (guard_ == Guard::kNone) return;
  if (!allow_access(storage_.get(), capacity_, read_only)) {
    throw std::system_error(last_error(), std::system_category(), "protecting pages");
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
