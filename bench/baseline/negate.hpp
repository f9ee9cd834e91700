// The least that any update of a state in place can cost.
#pragma once

#include <cstdint>

namespace bench {

/// Reads and writes each value once, with the widest vectors that this CPU has.
__attribute__((visibility("default"))) void negate(float* values, std::int64_t count);

}  // namespace bench
