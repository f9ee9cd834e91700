// How work is shared out. No result can tell, since none depends on it.
#include <gtest/gtest.h>

#include <rnnkit/detail/plan/partition.hpp>

#include "support/executors.hpp"

namespace rnnkit::detail {
namespace {

Partition partition(const Config& config, const Batch& batch, int threads,
                    Pass pass = Pass::kPrepacked) {
  test::ThreadExecutor executor(threads);
  return Partitioner<float>(Model(config), batch, pass, {&executor}).choose();
}

TEST(Partitions, RunANarrowStackAsAWavefrontOnlyOverManyStepsOfInference) {
  const Config narrow{Cell::kLstm, 16, 16, 3};
  EXPECT_EQ(partition(narrow, {1000, 1}, 8).layers, 3);
  EXPECT_EQ(partition(narrow, {1000, 1}, 2).layers, 2);
  EXPECT_EQ(partition(narrow, {30, 1}, 8).layers, 1);
  EXPECT_EQ(partition(narrow, {1000, 64}, 8).layers, 1);
  EXPECT_EQ(partition(narrow, {1000, 1}, 8, Pass::kForwardTraining).layers, 1);
}

TEST(Partitions, HaveNoTaskThatWouldNotShortenAStep) {
  for (const int threads : {8, 32, 64}) {
    for (Index lines = 20; lines <= 120; lines += 7) {
      const Partition parts = partition({Cell::kGru, 64, lines * kLine<float>}, {100, 1}, threads);
      EXPECT_GT(parts.tasks, 1);
      EXPECT_LE(parts.tasks, threads);
      EXPECT_LT(ceil_div(lines, parts.tasks), ceil_div(lines, parts.tasks - 1)) << lines;
    }
  }
}

}  // namespace
}  // namespace rnnkit::detail
