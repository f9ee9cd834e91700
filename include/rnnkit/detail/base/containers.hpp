// Which containers a view may be made from.
#pragma once

#include <type_traits>

namespace rnnkit::detail {

/// Eigen::LinearAccessBit, without Eigen: with unit inner stride, there is no gap between rows.
inline constexpr unsigned kEigenLinearAccess = 0x10;

/// False for an Eigen expression whose data() is not its values row by row.
template <class Container, class = void>
inline constexpr bool kIsInRowOrder = true;

template <class Dense>
inline constexpr bool kIsInRowOrder<
    Dense, std::void_t<decltype(Dense::IsRowMajor), decltype(Dense::InnerStrideAtCompileTime)>> =
    Dense::InnerStrideAtCompileTime == 1 &&
    (Dense::IsVectorAtCompileTime != 0 ||
     (Dense::IsRowMajor != 0 && (Dense::Flags & kEigenLinearAccess) != 0));

}  // namespace rnnkit::detail
