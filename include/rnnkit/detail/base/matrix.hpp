// A view of rows in memory.
#pragma once

#include <type_traits>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/base/compiler.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Row-major. The extent travels beside it. A null matrix stands for "absent".
template <class T>
struct Matrix {
  T* data;
  Index stride;

  RNNKIT_INLINE T* row(Index index) const { return data + index * stride; }

  /// The view whose first element is this one's (row, column). Absent stays absent.
  RNNKIT_INLINE Matrix from(Index first_row, Index first_column = 0) const {
    return {data ? row(first_row) + first_column : nullptr, stride};
  }

  template <class U, class = std::enable_if_t<std::is_same_v<U, const T>>>
  RNNKIT_INLINE operator Matrix<U>() const {
    return {data, stride};
  }
};

struct Extent {
  Index rows;
  Index columns;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
