// Everything that the .inc files use from outside. They are included inside a namespace and a
// target region, where no header may be opened.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/kernel_table.hpp"
#include "rnnkit/detail/panels.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
inline constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
