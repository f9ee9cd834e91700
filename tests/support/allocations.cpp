#include "support/allocations.hpp"

#include <cerrno>
#include <cstddef>

namespace {
thread_local long count = 0;
}  // namespace

long rnnkit::test::allocations() { return count; }

// The C++ library's operator new calls these, and glibc's free() takes back what they give.
extern "C" {
// NOLINTBEGIN(readability-identifier-naming): glibc's names.
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t items, std::size_t size);
void* __libc_realloc(void* old, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);
// NOLINTEND(readability-identifier-naming)

void* malloc(std::size_t size) noexcept {
  ++count;
  return __libc_malloc(size);
}

void* calloc(std::size_t items, std::size_t size) noexcept {
  ++count;
  return __libc_calloc(items, size);
}

void* realloc(void* old, std::size_t size) noexcept {
  ++count;
  return __libc_realloc(old, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  ++count;
  return __libc_memalign(alignment, size);
}

int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  *result = aligned_alloc(alignment, size);
  return *result != nullptr ? 0 : ENOMEM;
}
}
