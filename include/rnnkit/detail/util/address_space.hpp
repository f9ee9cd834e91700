// How large an object can be. Sizes are worked out in an Index, which has 64 bits everywhere.
#pragma once

#include <cstdint>

#include "rnnkit/config.hpp"

namespace rnnkit::detail {

inline constexpr Index kMaxObjectBytes = PTRDIFF_MAX;

/// Otherwise every size that an Index holds is addressable, and needs no check of its own.
inline constexpr bool kHasSmallAddresses = kMaxObjectBytes < INT64_MAX;

/// The most values that an array can have.
template <class T>
inline constexpr Index kMaxValues = kMaxObjectBytes / Index{sizeof(T)};

}  // namespace rnnkit::detail
