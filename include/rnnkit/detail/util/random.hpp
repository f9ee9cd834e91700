// Random bits as a function of counters: SplitMix64 (Steele, Lea and Flood), with Stafford's
// constants.
#pragma once

#include <cstdint>

#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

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
