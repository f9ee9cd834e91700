// Mixing bits: a quick hash to catch mistakes, and random bits as a function of counters.
#pragma once

#include <cstdint>

#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Any change to one of the values changes the hash.
class Hash {
 public:
  template <class... Values>
  void add(Values... values) {
    // Rotating and multiplying by an odd number lose nothing, and spread every bit.
    constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
    ((value_ = ((value_ << 23 | value_ >> 41) ^ static_cast<std::uint64_t>(values)) * kOdd), ...);
  }

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 1;
};

/// The output function of SplitMix64 (Steele, Lea and Flood), with Stafford's constants.
inline std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

inline std::uint64_t draw(std::uint64_t key, std::uint64_t counter) {
  return scramble(key + (counter + 1) * 0x9E3779B97F4A7C15);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
