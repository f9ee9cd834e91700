// Sizes on both sides of every edge in the kernels: register tiles, panels, depth blocks, chunks of
// steps and spans of a stack. The sweeps are wide so that they outlive a change of tuning.
#include <vector>

#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

/// Each edge with its two neighbours.
std::vector<Index> around(const std::vector<Index>& edges) {
  std::vector<Index> sizes;
  for (const Index edge : edges) sizes.insert(sizes.end(), {edge - 1, edge, edge + 1});
  return sizes;
}

/// Spreads a sweep over the directions, at a third of the cost of crossing it with them.
Direction direction_for(Index size) {
  return kDirections[static_cast<std::size_t>(size) % kDirections.size()];
}

using Edges = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(Edges);

TEST_P(Edges, MatchTheReferenceAtEveryBatchSizeUpToSeveralTiles) {
  for (Index sequences = 1; sequences <= 26; ++sequences) {
    EXPECT_TRUE(correct_in_every_pass({3, sequences, 5, 19, 2, direction_for(sequences / 2)}));
  }
}

TEST_P(Edges, MatchTheReferenceAtEveryHiddenSizeUpToSeveralPanels) {
  for (Index units = 1; units <= 66; ++units) {
    EXPECT_TRUE(correct_in_every_pass({2, 7, 3, units, 2, direction_for(units)}));
  }
}

TEST_P(Edges, MatchTheReferenceAtEveryInputSizeUpToSeveralPanels) {
  for (Index features = 1; features <= 66; ++features) {
    EXPECT_TRUE(correct_in_every_pass({2, 4, features, 10, 1, direction_for(features)}));
  }
}

// Fewer rows make for wider tiles.
TEST_P(Edges, MatchTheReferenceForEveryTileHeightAtEveryWidth) {
  for (Index sequences = 1; sequences <= 6; ++sequences) {
    for (const Index units : {4, 8, 12, 16, 24, 32, 40, 48, 56, 64, 72, 81}) {
      EXPECT_TRUE(correct_in_every_pass({2, sequences, units + 1, units}));
    }
  }
}

TEST_P(Edges, MatchTheReferenceAtInputSizesAroundDepthBlocks) {
  for (const Index features : around({96, 128, 192, 256, 320, 384, 512, 768, 1024})) {
    EXPECT_TRUE(correct_in_every_pass({2, 7, features, 20, 1, direction_for(features)}));
  }
}

TEST_P(Edges, MatchTheReferenceAtHiddenSizesAroundDepthBlocks) {
  for (const Index units : around({96, 128, 192, 256, 384, 512})) {
    EXPECT_TRUE(correct_in_every_pass({2, 1 + units % 7, 3, units}));
  }
}

TEST_P(Edges, MatchTheReferenceAtLengthsAroundChunksOfSteps) {
  for (const Index sequences : {1, 5, 32}) {
    for (const Index rows : {64, 96, 128, 192, 256, 384, 512, 800}) {
      for (const Index steps : around({rows / sequences})) {
        EXPECT_TRUE(correct_in_every_pass({steps, sequences, 3, 5, 2, direction_for(steps)}));
      }
    }
  }
}

TEST_P(Edges, MatchTheReferenceForBatchesAroundAWholeChunk) {
  for (const Index sequences : around({48, 96, 128, 192, 256, 384, 512})) {
    EXPECT_TRUE(correct_in_every_pass({3, sequences, 3, 5, 2, direction_for(sequences)}));
  }
}

TEST_P(Edges, MatchTheReferenceForStacksAroundSegmentsOfSteps) {
  constexpr Index kSequences = 32;
  for (const Direction direction : {Direction::kForward, Direction::kReverse}) {
    for (const Index steps : around({1024 / kSequences, 2048 / kSequences, 4096 / kSequences})) {
      EXPECT_TRUE(correct_in_every_pass({steps, kSequences, 3, 4, 3, direction}));
    }
    EXPECT_TRUE(correct_in_every_pass({3, 4100, 2, 3, 2, direction}));
  }
}

}  // namespace
}  // namespace rnnkit::test
