// Random choices. The standard's distributions differ between libraries, and a seed must mean the
// same everywhere.
#pragma once

#include <cstdint>
#include <random>

#include <rnnkit/config.hpp>

namespace rnnkit::test {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) noexcept : engine_(seed) {}

  /// PCG's output function (O'Neill) on a linear congruence. Tests seed many dice and draw millions
  /// of weights, and the Mersenne twister is slow at both.
  std::uint64_t bits() {
    const std::uint64_t state = engine_();
    const std::uint64_t word = (state >> ((state >> 59) + 5) ^ state) * 12605985483714917081U;
    return word >> 43 ^ word;
  }

  /// Both ends are included.
  Index between(Index low, Index high) {
    return low + static_cast<Index>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }

  bool one_in(Index count) { return between(1, count) == 1; }

  /// Uniform in [-bound, bound].
  double within(double bound) {
    constexpr double kHalfRange = 0x1p62;
    return bound * (static_cast<double>(static_cast<std::int64_t>(bits() >> 1)) / kHalfRange - 1);
  }

  template <class Items>
  auto pick(const Items& items) {
    return items[bits() % items.size()];
  }

 private:
  std::linear_congruential_engine<std::uint64_t, 6364136223846793005U, 1442695040888963407U, 0>
      engine_;
};

}  // namespace rnnkit::test
