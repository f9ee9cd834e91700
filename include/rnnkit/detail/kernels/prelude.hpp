// Everything that the .inc files use from outside. They are included inside a namespace and a
// target region, where no header may be opened.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/base/float_bits.hpp"
#include "rnnkit/detail/kernels/kernel_table.hpp"
#include "rnnkit/detail/kernels/panels.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
inline constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;

/// What the bytes at `from` hold, whatever their type.
template <class Value>
RNNKIT_INLINE Value read(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
