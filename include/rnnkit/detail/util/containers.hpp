// Which containers a view may be made from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit::detail {

/// Whether an Eigen expression is a whole matrix, or a Map of one without strides: then its rows
/// have no gaps.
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

/// For the constructors of a tensor view. Whatever converts to a pointer is taken as one.
template <class Container, class Scalar>
using IfTensor =
    std::enable_if_t<std::is_convertible_v<decltype(std::declval<Container&>().data()), Scalar*> &&
                         !std::is_convertible_v<Container, Scalar*> &&
                         kIsInRowOrder<std::decay_t<Container>>,
                     decltype(void(std::declval<Container&>().size()))>;

template <class Container, class = void>
inline constexpr bool kHasStrides = false;

template <class Dense>
inline constexpr bool
    kHasStrides<Dense, decltype(void(std::declval<const Dense&>().innerStride()))> = true;

/// Whether the values are the size() that start at data(), in any order. An Eigen expression's type
/// cannot tell: the only row of a column-major matrix is contiguous.
template <class Container>
RNNKIT_INLINE bool is_contiguous([[maybe_unused]] const Container& all) {
  if constexpr (kHasStrides<Container>) {
    const auto rows = all.rows(), columns = all.cols();
    const auto down = all.rowStride(), across = all.colStride();
    return all.size() == 0 || ((rows == 1 || down == 1) && (columns == 1 || across == rows)) ||
           ((columns == 1 || across == 1) && (rows == 1 || down == columns));
  }
  return true;
}

/// A Params or a Buffer of a container that is not contiguous has a null pointer and this size, for
/// the call to refuse.
inline constexpr std::size_t kNotContiguous = SIZE_MAX;

/// The size of a tensor view that is made from a pointer.
inline constexpr std::size_t kUnknownSize = SIZE_MAX;

}  // namespace rnnkit::detail
