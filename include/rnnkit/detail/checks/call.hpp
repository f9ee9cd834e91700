// What every call that runs a driver checks first.
#pragma once

#include <cstdint>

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

template <class T>
Status check_call(const Config& config, const Batch& batch, Pass pass, const Runtime& runtime) {
  RNNKIT_RETURN_IF_ERROR(check_shape<T>(config, batch));
  RNNKIT_RETURN_IF_ERROR(check_pass(batch, pass));
  return check_runtime(runtime);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
