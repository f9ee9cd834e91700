// Making and passing on a failed Status.
#pragma once

#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <exception>

#include "rnnkit/config.hpp"
#include "rnnkit/types/status.hpp"

#define RNNKIT_RETURN_IF_ERROR(expression)                    \
  do {                                                        \
    if (::rnnkit::Status status = (expression); !status.ok()) \
      return ::rnnkit::detail::pass_on(status);               \
  } while (false)

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr Code kInvalid = Code::kInvalidArgument;

RNNKIT_COLD RNNKIT_PRINTF(2) inline Status fail(Code code, const char* format, ...) {
  char message[Status::kCapacity];
  std::va_list values;
  va_start(values, format);
  std::vsnprintf(message, sizeof message, format, values);
  va_end(values);
  return {code, message};
}

/// Copies a failure out of line, which keeps each check short.
RNNKIT_COLD inline Status pass_on(const Status& failure) { return failure; }

RNNKIT_COLD inline Status refuse_size(const char* name, Index value, Index least, Index limit) {
  if (value < least) return fail(kInvalid, "%s is %" PRId64 ", below %" PRId64, name, value, least);
  return fail(Code::kOverflow, "%s is %" PRId64 ", above %" PRId64, name, value, limit);
}

RNNKIT_INLINE Status check_size(const char* name, Index value, Index least, Index limit) {
  return least <= value && value <= limit ? Status{} : refuse_size(name, value, least, limit);
}

inline Status check_index(const char* name, Index index, Index count) {
  if (0 <= index && index < count) return {};
  return fail(kInvalid, "%s is %" PRId64 ", outside [0, %" PRId64 ")", name, index, count);
}

/// For an enumeration whose values run from 0 to `last`, which by default is the last with a name.
template <class Enum>
RNNKIT_INLINE Status check_enum(const char* name, Enum value,
                                Enum last = static_cast<Enum>(names_of(Enum{}).size() - 1)) {
  if (Enum{} <= value && value <= last) return {};
  return fail(kInvalid, "%s has the unknown value %d", name, static_cast<int>(value));
}

/// Returns the Status of a call in which only an allocation can throw.
template <class Call, class... Arguments>
Status without_throwing(const Call& call, Arguments&... arguments) noexcept {
#ifdef __cpp_exceptions
  try {
    return call(arguments...);
  } catch (const std::exception& error) {
    return fail(Code::kOverflow, "there is not enough memory: %s", error.what());
  }
#else
  return call(arguments...);
#endif
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
