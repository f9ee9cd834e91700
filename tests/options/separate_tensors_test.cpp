// Separate parameter tensors, a request for each, and backward in two calls.
#include <vector>

#include "support/executors.hpp"
#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

class Tensors : public KernelTest {
 protected:
  /// Has every tensor that the cell can have.
  static Example full_example() {
    Case problem = make_case(cell(), {3, 4, 5, 11, 3, Direction::kBidirectional});
    if (cell() == Cell::kLstm) {
      problem.config.projection_size = 7;
      problem.config.peephole = true;
    }
    return example_for(problem);
  }

  static void expect_same_when_split(const Example& example, Options how) {
    how.split = false;
    const Results joined = run(example, how);
    how.split = true;
    EXPECT_TRUE(same_bits(run(example, how), joined)) << example.problem << ", " << how;
  }
};

RNNKIT_RUN_ON_EVERY_KERNEL(Tensors);

TEST_P(Tensors, GiveTheSameBitsSeparateAsFlat) {
  const Example example = full_example();
  Options separate = options();
  separate.separate_params = true;
  separate.tensor_requests.assign(example.problem.tensors().size(), GradReq::kWrite);
  for (const Pass pass : {Pass::kInference, Pass::kPrepacked, Pass::kBackward}) {
    EXPECT_TRUE(same_bits(run(example, separate.with(pass)), run(example, options().with(pass))));
  }
}

// With no input gradient asked for, the layers below the tensor are skipped.
TEST_P(Tensors, EachMayBeTheOnlyOneAskedForOrTheOnlyOneFrozen) {
  const Example example = full_example();
  const std::size_t count = example.problem.tensors().size();
  for (const auto& [one, others] : {std::pair{GradReq::kWrite, GradReq::kNull},
                                    {GradReq::kAddTo, GradReq::kNull},
                                    {GradReq::kNull, GradReq::kWrite}}) {
    for (std::size_t index = 0; index < count; ++index) {
      Options mixed = options().with_gradients(others);
      mixed.tensor_requests.assign(count, others);
      mixed.tensor_requests[index] = one;
      mixed.split = one == GradReq::kAddTo;
      ASSERT_TRUE(matches_reference(example, mixed));
    }
  }
}

TEST_P(Tensors, GetTheSameBitsFromBackwardInTwoCalls) {
  ThreadExecutor executor(3);
  for (const Direction direction : kDirections) {
    const Example example = example_of({70, 13, 6, 10, 2, direction});
    expect_same_when_split(example, options());
    expect_same_when_split(example,
                           options().with_gradients(GradReq::kAddTo).with(eager(executor)));
  }
}

}  // namespace
}  // namespace rnnkit::test
