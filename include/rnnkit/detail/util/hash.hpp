// A quick hash of some integers, to catch mistakes.
#pragma once

#include <cstdint>

#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Any change to one value changes it.
class Hash {
 public:
  template <class... Values>
  void add(Values... values) {
    // Turning and multiplying by an odd number lose nothing, and spread every bit.
    constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
    ((value_ = ((value_ << 23 | value_ >> 41) ^ static_cast<std::uint64_t>(values)) * kOdd), ...);
  }

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 1;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
