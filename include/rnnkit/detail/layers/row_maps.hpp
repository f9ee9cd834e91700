// Eigen's views of a row, and sums of many rows.
#pragma once

#include <type_traits>

#include "rnnkit/detail/simd/portable.hpp"
#include "rnnkit/detail/util/range.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace layers {

/// Eigen's default stride, as a type of this namespace. Whatever Eigen instantiates for a Row is
/// then named from the flags, as util/abi.hpp requires.
struct Adjacent : Eigen::Stride<0, 0> {};

template <class T, class Plain = Eigen::Array<std::remove_const_t<T>, Eigen::Dynamic, 1>>
using Row = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>, Eigen::Unaligned,
                       Adjacent>;

/// Features are taken this many at a time, so that what is kept for each fits on the stack.
inline constexpr Index kBlockColumns = 256;

template <class Visit>
void for_each_block(Index features, const Visit& visit) {
  for (Index first = 0; first < features; first += kBlockColumns)
    visit(Range{0, features}.block(first, kBlockColumns));
}

/// A value for each column of a block, at first undefined.
template <class T>
class LocalRow : public Row<T> {
 public:
  explicit LocalRow(Range columns) : Row<T>(values_, columns.size()) {}
  LocalRow(const LocalRow&) = delete;
  LocalRow& operator=(const LocalRow&) = delete;
  using Row<T>::operator=;

 private:
  alignas(64) T values_[kBlockColumns];
};

/// Adds short runs of rows in T, which vectorises, and the runs in double, so that float's error
/// does not grow with the number of rows.
template <class T>
class RowSum {
 public:
  explicit RowSum(Range columns) : run_(columns), earlier_(columns) { run_.setZero(); }

  template <class Expression>
  RNNKIT_INLINE void add(const Expression& row) {
    run_ += row;
    if (++rows_ % kRun == 0) end_run();
  }

  double operator[](Index column) const {
    return static_cast<double>(run_[column]) + (rows_ < kRun ? 0 : earlier_[column]);
  }

  /// Writes the mean of the rows, of which there must be at least one.
  void write_mean(Row<T> mean) const {
    if (rows_ < kRun) {
      mean = run_ / static_cast<T>(rows_);
      return;
    }
    for (Index column = 0; column < mean.size(); ++column)
      mean[column] = static_cast<T>((*this)[column] / static_cast<double>(rows_));
  }

 private:
  static constexpr Index kRun = 32;

  RNNKIT_NOINLINE void end_run() {
    if (rows_ == kRun) earlier_.setZero();
    earlier_ += run_.template cast<double>();
    run_.setZero();
  }

  LocalRow<T> run_;
  LocalRow<double> earlier_;  ///< Undefined until the first run ends: most windows are shorter.
  Index rows_ = 0;
};

}  // namespace layers
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
