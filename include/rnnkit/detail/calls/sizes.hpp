// The sizes that api.hpp declares. Each carves a layout out of nothing, and sees what it took.
#pragma once

#include "rnnkit/api.hpp"
#include "rnnkit/detail/calls/stamp.hpp"
#include "rnnkit/detail/checks/batch.hpp"
#include "rnnkit/detail/checks/precision.hpp"
#include "rnnkit/detail/memory/backward_layout.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class Layout, class... Shape>
std::size_t measure(Index overhead, const Shape&... shape) {
  return static_cast<std::size_t>(overhead + Carved<Layout>({}, shape...).bytes);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail

namespace rnnkit {
inline namespace RNNKIT_ABI {

template <class T>
Status check(const Config& config, const Batch& batch, Pass pass) noexcept {
  RNNKIT_RETURN_IF_ERROR(detail::check_shape<T>(config, batch));
  return detail::check_pass(batch, pass);
}

template <class T>
std::size_t workspace_bytes(const Config& config, const Batch& batch, Pass pass) noexcept {
  using namespace detail;
  if (!check<T>(config, batch, pass).ok()) return 0;
  return pass >= Pass::kBackward
             ? measure<BackwardLayout<T>>(kWorkspaceOverhead, Model(config), batch, pass)
             : measure<ForwardLayout<T>>(kWorkspaceOverhead, Model(config), batch, pass);
}

template <class T>
std::size_t reserve_bytes(const Config& config, const Batch& batch) noexcept {
  using namespace detail;
  if (!check<T>(config, batch, Pass::kForwardTraining).ok()) return 0;
  return measure<ReserveLayout<T>>(Stamp::kOverhead, Model(config), batch);
}

template <class T>
std::size_t deltas_bytes(const Config& config, const Batch& batch) noexcept {
  using namespace detail;
  if (!check<T>(config, batch, Pass::kBackwardData).ok()) return 0;
  return measure<DeltasLayout<T>>(Stamp::kOverhead, Model(config), batch);
}

template <class T>
std::size_t prepacked_bytes(const Config& config, Precision precision) noexcept {
  using namespace detail;
  if (!check_shape<T>(config, {0, 0}).ok() || !check_precision<T>(precision).ok()) return 0;
  return measure<PrepackedLayout<T>>(Stamp::kOverhead, Model(config, precision));
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
