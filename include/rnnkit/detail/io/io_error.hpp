// The Status of a file that the system could not read or write.
#pragma once

#include <cerrno>
#include <system_error>

#include "rnnkit/types/status.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Status io_error(const std::error_code& error = {errno, std::generic_category()}) {
  const std::error_condition portable = error.default_error_condition();
  return {Code::kIo, error.message().c_str(),
          portable.category() == std::generic_category() ? portable.value() : 0};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
