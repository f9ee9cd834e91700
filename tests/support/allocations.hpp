// A program that links allocations.cpp has its calls to glibc's allocator counted.
#pragma once

namespace rnnkit::test {

/// How often this thread has allocated, by malloc and its kin or by operator new.
long allocations();

}  // namespace rnnkit::test
