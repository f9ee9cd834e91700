// The arithmetic of the overlap check, against a list of every byte.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <gtest/gtest.h>

#include "rnnkit/detail/front/region.hpp"
#include "support/dice.hpp"

namespace rnnkit::test {
namespace {

using detail::Region;

/// For each byte, the steps that have it.
std::map<Index, std::set<Index>> steps_by_byte(const Region& region) {
  std::map<Index, std::set<Index>> bytes;
  const auto& [steps, sequences, layers] = region.axes;
  for (Index n = 0; n < sequences.count; ++n) {
    for (Index t = 0; t < (region.lengths ? region.lengths[n] : steps.count); ++t) {
      for (Index layer = 0; layer < layers.count; ++layer) {
        const Index row =
            region.first + t * steps.stride + n * sequences.stride + layer * layers.stride;
        for (Index byte = row; byte < row + region.width; ++byte) bytes[byte].insert(t);
      }
    }
  }
  return bytes;
}

TEST(Regions, OverlapExactlyWhenTheyShareAByte) {
  int interleaved = 0;
  for (unsigned seed = 0; seed < 10000; ++seed) {
    Dice dice(seed);
    const Index steps = dice.between(0, 5);
    std::array<std::int32_t, 4> lengths{};
    for (std::int32_t& length : lengths) length = static_cast<std::int32_t>(dice.between(0, steps));
    const auto draw = [&] {
      Region region{dice.between(1000, 1040), dice.between(1, 4), {}, {}, nullptr};
      for (Region::Axis& axis : region.axes) axis = {dice.between(-40, 40), dice.between(1, 4)};
      region.axes[Region::kStep].count = steps;
      if (dice.one_in(3)) region.lengths = lengths.data();
      return region.find_bounds();
    };
    const Region a = draw();
    Region b = draw();
    if (dice.one_in(2)) b.axes[Region::kStep] = a.axes[Region::kStep];
    b.find_bounds();

    bool shared = false, higher = false;
    const auto bytes_of_b = steps_by_byte(b);
    for (const auto& [byte, ours] : steps_by_byte(a)) {
      const auto theirs = bytes_of_b.find(byte);
      if (theirs == bytes_of_b.end()) continue;
      shared = true;
      higher = higher || *ours.begin() < *theirs->second.rbegin();
    }
    ASSERT_EQ(overlap(a, b), shared) << "seed " << seed;
    const bool is_exact = !a.lengths && !b.lengths && a.axes[0].stride == b.axes[0].stride;
    if (higher || is_exact) {
      ASSERT_EQ(overlaps_higher(a, b, Region::kStep), higher) << "seed " << seed;
    }
    interleaved += !shared && overlap(a.bounds, b.bounds);
  }
  EXPECT_GT(interleaved, 1000);
}

TEST(Regions, ColumnBlocksOfAnyHeightAreToldApart) {
  constexpr Index kRows = Index{1} << 25;
  const auto block = [](Index first) {
    return Region{first, 8, {{16 * kRows, kRows}, {16, kRows}, {0, 1}}, {}, nullptr}.find_bounds();
  };
  EXPECT_FALSE(overlap(block(0), block(8)));
  EXPECT_TRUE(overlap(block(0), block(7)));
}

}  // namespace
}  // namespace rnnkit::test
