// The dropout mask. It is computed from counters wherever it is needed, and never stored.
#pragma once

#include <cstdint>

#include "rnnkit/detail/util/hash.hpp"
#include "rnnkit/detail/util/range.hpp"
#include "rnnkit/types/batch.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The mask on one layer's output.
template <class T>
class DropoutMask {
 public:
  DropoutMask(const Dropout& dropout, Index layer)
      : dropout_(dropout),
        key_(draw(scramble(dropout.seed), static_cast<std::uint64_t>(layer))),
        least_kept_(static_cast<std::uint64_t>(dropout.rate * 0x1p32)),
        factors_{0, dropout.rate < 1 ? static_cast<T>(1 / (1 - dropout.rate)) : 0} {}

  /// Scales some units of one row. `values` starts at the first of them.
  void apply(Index sequence, Index time, Range units, T* values) const {
    const auto counter = [](Index first, Index index) {
      return static_cast<std::uint64_t>(first) + static_cast<std::uint64_t>(index);
    };
    const std::uint64_t row_key = draw(draw(key_, counter(dropout_.first_sequence, sequence)),
                                       counter(dropout_.first_step, time));
    for (Index unit = units.begin; unit < units.end; ++unit) {
      const std::uint64_t uniform = draw(row_key, static_cast<std::uint64_t>(unit)) >> 32;
      values[unit - units.begin] *= factors_[uniform >= least_kept_];
    }
  }

 private:
  const Dropout& dropout_;
  std::uint64_t key_;
  std::uint64_t least_kept_;
  T factors_[2];  ///< For a dropped and a kept unit.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
