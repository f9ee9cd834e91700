// Eigen's view of a tensor or gate in the flat array:
//
//   param_map<float>(config, weights, 0, 0, Param::kInputBias, Gate::kForget).setOnes();
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <type_traits>

#include <Eigen/Core>

#include "rnnkit/flat_layout.hpp"
#include "rnnkit/types/span.hpp"

namespace rnnkit {

template <class Scalar>
using ParamMatrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A block of the flat array. It is read-only if the scalar is const.
template <class Scalar>
using ParamMap = Eigen::Map<
    std::conditional_t<std::is_const_v<Scalar>, const ParamMatrix<std::remove_const_t<Scalar>>,
                       ParamMatrix<std::remove_const_t<Scalar>>>>;

inline namespace RNNKIT_ABI {

/// The map is empty if there is no such block, or `flat` does not hold param_count() values.
template <class Scalar>
ParamMap<Scalar> param_map(const Config& config, Span<Scalar> flat, Index layer, Index direction,
                           Param param, Gate gate = Gate::kAll) noexcept {
  if (!flat.data || flat.count != param_count(config)) return {nullptr, 0, 0};
  const Block block = param_block(config, layer, direction, param, gate);
  return {flat.data + block.offset, block.rows, block.cols};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
