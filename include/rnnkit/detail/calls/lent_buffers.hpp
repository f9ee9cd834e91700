// The rules of what a call runs on and in: the Runtime and the buffers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/calls/stamp.hpp"
#include "rnnkit/detail/checks/batch.hpp"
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

/// What every call that runs a driver checks first.
template <class T>
Status check_call(const Config& config, const Batch& batch, Pass pass, const Runtime& runtime) {
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(config, batch));
  RNNKIT_RETURN_IF_ERROR(check_pass(batch, pass));
  return check_runtime(runtime);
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

// For these, `contents` is what the buffer's layout takes.

template <class T>
Status check_workspace(Workspace workspace, Index contents) {
  return check_buffer<T>("workspace", workspace, kWorkspaceOverhead + contents);
}

template <class T, class Kind>
Status check_to_fill(Buffer<Kind> buffer, const Stamp& stamp, Index contents) {
  return check_buffer<T>(stamp.name(), buffer, Stamp::kOverhead + contents);
}

/// A buffer that was made for something else is more likely to be wrong than short, so say that.
template <class T, class Kind>
Status check_filled(Buffer<Kind, const void> buffer, const Stamp& stamp, Index contents) {
  if (Stamp::fits(buffer)) RNNKIT_RETURN_IF_ERROR(stamp.check(buffer.data));
  return check_buffer<T>(stamp.name(), buffer, Stamp::kOverhead + contents);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
