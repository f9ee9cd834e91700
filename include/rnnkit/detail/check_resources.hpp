// The rules of what a call runs on and in: the Runtime and the buffers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/stamp.hpp"
#include "rnnkit/runtime.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Status check_runtime(const Runtime& runtime) {
  RNNKIT_RETURN_IF_ERROR(check_size("max_threads", runtime.max_threads, 0, INT64_MAX));
  RNNKIT_RETURN_IF_ERROR(check_size("grain", runtime.grain, 0, INT64_MAX));
  RNNKIT_RETURN_IF_ERROR(check_enum("isa", runtime.isa, Isa::kAvx512));
  if (supported(runtime.isa)) return {};
  return fail(Code::kUnsupported, {"isa ", name(runtime.isa), " is not supported here"});
}

template <class T, class Kind, class Void>
Status check_buffer(const char* name, Buffer<Kind, Void> buffer, Index needed) {
  if (!buffer.data) return invalid({name, " is null, but needs ", needed, " bytes"});
  if (buffer.bytes < static_cast<std::size_t>(needed)) {
    return fail(Code::kBufferTooSmall, {name, " has ", buffer.bytes, " bytes, but needs ", needed});
  }
  if (reinterpret_cast<std::uintptr_t>(buffer.data) % alignof(T) == 0) return {};
  return invalid({name, " is not aligned to ", alignof(T), " bytes"});
}

/// A buffer that was made for something else is more likely to be wrong than short, so say that.
template <class T, class Kind>
Status check_filled(Buffer<Kind, const void> buffer, const Stamp& stamp, Index needed) {
  if (buffer.data && buffer.bytes >= Stamp::kOverhead)
    RNNKIT_RETURN_IF_ERROR(stamp.check(buffer.data));
  return check_buffer<T>(stamp.name(), buffer, needed);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
