// The models and batches whose results release 1.0 recorded.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <rnnkit/api.hpp>

namespace rnnkit::frozen {

struct Case {
  std::string name;
  Config config;
  Batch shape;  ///< The batch without its two pointers.
  std::vector<std::int32_t> lengths = {};
  std::vector<std::uint8_t> resets = {};
  /// No peephole, coupled gates, clip or other activation: its bits are frozen too.
  bool is_plain = true;

  Batch batch() const {
    Batch whole = shape;
    if (!lengths.empty()) whole.lengths = lengths.data();
    if (!resets.empty()) whole.resets = resets.data();
    return whole;
  }
};

/// Each cell and each option. Their inputs and results are stored.
std::vector<Case> small_cases();

/// Plain cells whose sums cross 1.0's blocks. Their inputs are drawn, and their results hashed.
std::vector<Case> large_cases();

}  // namespace rnnkit::frozen
