// Checking the buffers that a caller lends, and finding where their contents start.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "rnnkit/detail/front/header.hpp"
#include "rnnkit/detail/front/uses.hpp"
#include "rnnkit/types/buffers.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A workspace may need a line for alignment, and any other buffer has a header too.
template <class T>
Index exact_bytes(const MemoryLayout<T>& layout, BufferId which) {
  return layout.bytes(which) + (which == kWorkspace ? kLineBytes : Index{Header::kRoom});
}

/// For a layout that check_addressable() accepts.
template <class T>
std::size_t buffer_bytes(const MemoryLayout<T>& layout, BufferId which) {
  return static_cast<std::size_t>(exact_bytes(layout, which));
}

/// For a valid shape: the parameters and each buffer of the pass must fit in one object.
template <class T>
RNNKIT_INLINE Status check_addressable(const Config& config, const Batch& batch, Pass pass,
                                       Precision precision) {
  if (!kHasSmallAddresses) return {};
  const Model model(config, precision, kLine<T>);
  const MemoryLayout<T> layout(model, batch, pass);
  for (const BufferId which : {kWorkspace, kReserve, kDeltas, kPrepacked}) {
    if (exact_bytes(layout, which) <= kMaxObjectBytes) continue;
    return fail(Code::kOverflow, "%s needs %" PRId64 " bytes, which overflow the address space",
                kBufferNames[which], exact_bytes(layout, which));
  }
  return check_params_addressable<T>(model);
}

/// A buffer that is only read is one that an earlier call has filled.
template <class T>
RNNKIT_INLINE Status open_buffer(const Plan<T>& plan, BufferId which, Lent& buffer, T*& contents) {
  const char* const name = kBufferNames[which];
  const std::size_t bytes = buffer_bytes(plan.layout, which);
  if (!buffer.data) {
    return fail(kInvalid, "%s is %s, but needs %zu bytes", name,
                buffer.bytes == kNotContiguous ? "not contiguous" : "null", bytes);
  }
  const bool is_filled = which != kWorkspace && !buffer.is_written;
  // A buffer that was made for something else is more likely to be wrong than short, so say that.
  if (is_filled && buffer.bytes >= Header::kRoom)
    RNNKIT_RETURN_IF_ERROR(Header(which, plan).check(buffer.data, which));
  if (buffer.bytes < bytes)
    return fail(Code::kBufferTooSmall, "%s has %zu bytes, but needs %zu", name, buffer.bytes,
                bytes);
  if (reinterpret_cast<std::uintptr_t>(buffer.data) % alignof(T) != 0)
    return fail(kInvalid, "%s is not aligned to %zu bytes", name, alignof(T));

  const std::size_t offset = which == kWorkspace
                                 ? static_cast<std::size_t>(gap_to_line(buffer.data))
                             : is_filled ? Header::offset_in(buffer.data)
                                         : Header::offset_for(buffer.data);
  buffer.bytes = bytes;
  contents = reinterpret_cast<T*>(static_cast<std::byte*>(buffer.data) + offset);
  return {};
}

template <class T>
Status open_buffers(const Plan<T>& plan, CallArguments<T>& args) {
  RNNKIT_UNROLL
  for (Index which = kBufferCount - 1; which >= 0; --which) {
    if (!args.lent[which].is_given) continue;
    RNNKIT_RETURN_IF_ERROR(
        open_buffer(plan, static_cast<BufferId>(which), args.lent[which], args.buffers[which]));
  }
  return {};
}

template <class T>
RNNKIT_INLINE void write_headers(const Plan<T>& plan, const CallArguments<T>& args) {
  for (const BufferId which : {kReserve, kDeltas, kPrepacked}) {
    if (args.lent[which].is_written) Header(which, plan).write(args.lent[which].data);
  }
}

/// What prepacked weights say that they were packed in; kFull if that cannot be so.
template <class T>
Precision precision_of(ConstPrepacked buffer) {
  if (!std::is_same_v<T, float> || !buffer.data || buffer.bytes < Header::kRoom)
    return Precision::kFull;
  const Precision precision = Header::precision_in(buffer.data);
  return precision <= kLastPrecision ? precision : Precision::kFull;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
