// Which containers a view may be made from.
#pragma once

#include <type_traits>

namespace rnnkit::detail {

/// Whether an Eigen expression is a whole matrix, or a plain Map of one: then its rows have no
/// gaps.
template <class Dense, class Plain = typename Dense::PlainObject>
inline constexpr bool kIsWhole =
    std::is_same_v<Dense, Plain> || std::is_same_v<Dense, typename Plain::MapType> ||
    std::is_same_v<const Dense, typename Plain::ConstMapType>;

/// False for an Eigen expression whose data() may not be its values row by row.
template <class Container, class = void>
inline constexpr bool kIsInRowOrder = true;

template <class Dense>
inline constexpr bool kIsInRowOrder<Dense, std::void_t<typename Dense::PlainObject::MapType>> =
    Dense::IsVectorAtCompileTime != 0 ? Dense::InnerStrideAtCompileTime == 1
                                      : Dense::IsRowMajor != 0 && kIsWhole<Dense>;

}  // namespace rnnkit::detail
