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

  Batch batch() const {
    Batch whole = shape;
    if (!lengths.empty()) whole.lengths = lengths.data();
    if (!resets.empty()) whole.resets = resets.data();
    return whole;
  }
};

/// Each cell and each option. Their inputs and results are stored.
std::vector<Case> recorded_cases();

}  // namespace rnnkit::frozen
