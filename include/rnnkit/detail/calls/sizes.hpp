// The sizes that api.hpp declares. Each carves a layout out of nothing, and sees what it took.
#pragma once

#include "rnnkit/api.hpp"
#include "rnnkit/detail/calls/lent_buffers.hpp"
#include "rnnkit/detail/checks/call.hpp"
#include "rnnkit/detail/checks/precision.hpp"
#include "rnnkit/detail/memory/backward_layout.hpp"

namespace rnnkit {
inline namespace RNNKIT_ABI {

template <class T>
Status check(const Config& config, const Batch& batch, Pass pass) noexcept {
  return detail::check_call<T>(config, batch, pass, Runtime{});
}

template <class T>
std::size_t workspace_bytes(const Config& config, const Batch& batch, Pass pass) noexcept {
  if (!check<T>(config, batch, pass).ok()) return 0;
  const detail::Model model(config);
  return detail::is_backward(pass)
             ? detail::Scratch<T, detail::BackwardLayout>({}, model, batch, pass).bytes()
             : detail::Scratch<T, detail::ForwardLayout>({}, model, batch, pass).bytes();
}

template <class T>
std::size_t reserve_bytes(const Config& config, const Batch& batch) noexcept {
  if (!check<T>(config, batch, Pass::kForwardTraining).ok()) return 0;
  const detail::Model model(config);
  return detail::stamped_bytes<detail::ReserveLayout<T>>(model, batch);
}

template <class T>
std::size_t deltas_bytes(const Config& config, const Batch& batch) noexcept {
  if (!check<T>(config, batch, Pass::kBackwardData).ok()) return 0;
  const detail::Model model(config);
  return detail::stamped_bytes<detail::DeltasLayout<T>>(model, batch);
}

template <class T>
std::size_t prepacked_bytes(const Config& config, Precision precision) noexcept {
  if (!detail::check_prepack<T>(config, precision).ok()) return 0;
  const detail::Model model(config, precision);
  return detail::stamped_bytes<detail::PrepackedLayout<T>>(model);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
