// The sizes of the caller's buffers, checking those, and finding where their contents start.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "rnnkit/detail/front/check_call.hpp"
#include "rnnkit/detail/front/check_views.hpp"
#include "rnnkit/detail/front/header.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class Kind>
inline constexpr BufferId kBufferId = std::is_same_v<Kind, WorkspaceKind> ? kWorkspace
                                      : std::is_same_v<Kind, ReserveKind> ? kReserve
                                      : std::is_same_v<Kind, DeltasKind>  ? kDeltas
                                                                          : kPrepacked;

/// A buffer's size, with a line to align a workspace or the header of any other.
template <class AnyLayout>
Index buffer_bytes(const AnyLayout& layout, BufferId which) {
  return layout.bytes(which) + (which == kWorkspace ? kLineBytes : Header::kBytes);
}

/// Checks a shape, and that the parameters and each buffer of the pass fit in one object.
template <class T>
RNNKIT_INLINE Status check_sizes(unsigned set, const Config& config, const Batch& batch, Pass pass,
                                 Precision precision) {
  if constexpr (!kHasSmallAddresses) return check_shape<T>(set, config, batch, pass, precision);
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(set, config, batch, pass, precision));
  const Model model(config, precision, kLine<T>);
  const MemoryLayout<T> layout(model, batch, pass);
  for (const BufferId which : {kWorkspace, kReserve, kDeltas, kPrepacked}) {
    if (buffer_bytes(layout, which) <= kMaxObjectBytes) continue;
    return fail(Code::kOverflow, "%s needs %" PRId64 " bytes, which overflow the address space",
                kBufferNames[which], buffer_bytes(layout, which));
  }
  return check_params_addressable<T>(model);
}

/// The size that a caller is told; 0 for an invalid request.
template <class T>
std::size_t size_of_buffer(BufferId which, unsigned set, const Config& config, const Batch& batch,
                           Pass pass, Precision precision) {
  if (!check_sizes<T>(set, config, batch, pass, precision).ok()) return 0;
  const MemoryLayout<T> layout(Model(config, precision, kLine<T>), batch, pass);
  return static_cast<std::size_t>(buffer_bytes(layout, which));
}

/// Checks a buffer's size and alignment. One that is only read must have an earlier call's header.
template <class T, class AnyPlan, class Kind, class Void>
RNNKIT_INLINE Status check_buffer(const AnyPlan& plan, const Buffer<Kind, Void>& buffer) {
  constexpr BufferId kWhich = kBufferId<Kind>;
  const char* const name = kBufferNames[kWhich];
  const auto bytes = static_cast<std::size_t>(buffer_bytes(plan.layout, kWhich));
  if (!buffer.data) {
    return fail(kInvalid, "%s is %s, but needs %zu bytes", name,
                buffer.bytes == kNotContiguous ? "not contiguous" : "null", bytes);
  }
  // A buffer that was made for something else is more likely to be wrong than short, so say that.
  if (std::is_const_v<Void> && buffer.bytes >= Header::kBytes)
    RNNKIT_RETURN_IF_ERROR(Header::check(buffer.data, kWhich, plan));
  if (buffer.bytes < bytes)
    return fail(Code::kBufferTooSmall, "%s has %zu bytes, but needs %zu", name, buffer.bytes,
                bytes);
  if (reinterpret_cast<std::uintptr_t>(buffer.data) % alignof(T) == 0) return {};
  return fail(kInvalid, "%s is not aligned to %zu bytes", name, alignof(T));
}

/// Adds a buffer to a call's views. Returns where its contents start, or null after a failure.
template <class T, class AnyPlan, class Kind, class Void>
RNNKIT_INLINE T* open_buffer(const AnyPlan& plan, const Buffer<Kind, Void>& buffer,
                             ViewCheck& views) {
  constexpr BufferId kWhich = kBufferId<Kind>;
  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  if (!views.require(check_buffer<T>(plan, buffer))) return nullptr;
  Byte* const first = static_cast<Byte*>(buffer.data);
  views.add_array(kBufferNames[kWhich], first, buffer_bytes(plan.layout, kWhich));
  const Index offset = kWhich == kWorkspace    ? gap_to_line(first)
                       : std::is_const_v<Void> ? Header::offset_in(first)
                                               : Header::offset_for(first);
  return reinterpret_cast<T*>(const_cast<std::byte*>(first) + offset);
}

/// The precision in the header of prepacked weights. If they have no valid header, it is one with
/// which a call goes on to refuse them.
template <class T>
Precision precision_of(ConstPrepacked buffer, const Config& config) {
  if (!std::is_same_v<T, float>) return Precision::kFull;
  const bool is_filled =
      buffer.data && buffer.bytes >= Header::kBytes && Header::is_in(buffer.data, kPrepacked);
  return is_filled && Header::precision_in(buffer.data) <= Precision::kInt16
             ? Header::precision_in(buffer.data)
             : config.precision;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
