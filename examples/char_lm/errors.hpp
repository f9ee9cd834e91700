// The demo reports every failure as an exception.
#pragma once

#include <stdexcept>

#include <rnnkit/api.hpp>

namespace char_lm {

inline void throw_if_failed(const rnnkit::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

}  // namespace char_lm
