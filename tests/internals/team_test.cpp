// A split that takes more phases than it declared would skip work, so it must not go on.
#include <gtest/gtest.h>

#include <rnnkit/detail/exec/team.hpp>

#include "support/executors.hpp"

namespace rnnkit::detail {
namespace {

/// Two teams of two take some phases each, in a split that declares three. Counts the slices.
int slices_run_in(int phases) {
  struct Work {
    int phases;
    int* slices;
  };
  const auto driver = [](Team& team, const void* context) {
    const Work& work = *static_cast<const Work*>(context);
    for ([[maybe_unused]] const Slice part : team.split(2, 3)) {
      for (int phase = 0; phase < work.phases; ++phase) {
        for ([[maybe_unused]] const Slice slice : team.phase()) ++*work.slices;
      }
    }
  };
  test::SerialExecutor executor;
  int slices = 0;
  const Work work = {phases, &slices};
  Team::run(&executor, {2, 1, 2, 1, /*tasks=*/4}, driver, &work);
  return slices;
}

TEST(TeamDeathTest, HoldsASplitToItsPhases) {
  EXPECT_EQ(slices_run_in(3), 12);
  EXPECT_DEATH_IF_SUPPORTED(slices_run_in(4), "");
}

}  // namespace
}  // namespace rnnkit::detail
