// With Batch::max_rows, a batch runs in buffers that have room only for its real rows.
#include <algorithm>
#include <functional>

#include "support/executors.hpp"
#include "support/kernel_test.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

class MaxRows : public KernelTest {
 protected:
  /// Two long sequences among short ones, so that chunks of real rows have many lengths.
  static Case long_and_short(Direction direction, Layout layout) {
    constexpr Index kSequences = 70;
    Case problem = make_case(cell(), {330, kSequences, 3, 5, 2, direction});
    problem.batch.layout = layout;
    for (Index n = 0; n < kSequences; ++n)
      problem.lengths.push_back(static_cast<std::int32_t>(n % 11));
    problem.lengths[20] = 330;
    problem.lengths[41] = 150;
    if (layout == Layout::kPacked)
      std::sort(problem.lengths.begin(), problem.lengths.end(), std::greater());
    problem.batch.max_rows = problem.live_rows();
    return problem;
  }
};

RNNKIT_RUN_ON(MaxRows, float_targets(), (std::array{Cell::kLstm, Cell::kGru}));

TEST_P(MaxRows, ChangesNoBitOfARaggedBatchOfSeveralChunks) {
  for (std::size_t index = 0; index < kLayouts.size(); ++index) {
    Case problem = long_and_short(kDirections[(index + target_number()) % kDirections.size()],
                                  kLayouts[index]);
    Dice dice(1);
    if (index == 1) draw_resets(problem, dice);
    Example example = data_for(problem);
    Options guarded = options();
    guarded.guard = Guard::kBack;
    const Results bounded = run(example, guarded);
    example.problem.batch.max_rows = 0;
    EXPECT_TRUE(same_bits(bounded, run(example, options()))) << problem;
  }
}

TEST_P(MaxRows, KeepsTheSameBitsWithCheckpointsThreadsAndTheSplitBackward) {
  for (const Direction direction : {Direction::kForward, Direction::kBidirectional}) {
    const Example example = data_for(long_and_short(direction, Layout::kPacked));
    ThreadExecutor threads(4);
    Options other = options().with(eager(threads));
    other.guard = Guard::kBack;
    expect_same_with_checkpoints(example, other, {1, 5});
    other.split = true;
    EXPECT_TRUE(same_bits(run(example, other), run(example, options())));
    expect_same_in_every_forward_pass(example, other);
  }
}

}  // namespace
}  // namespace rnnkit::test
