// A call of few rows reads plain weights where they lie, and gives the bits of one that packs them.
#include "support/executors.hpp"
#include "support/kernel_test.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

class FewRows : public KernelTest {
 protected:
  /// The whole batch is too large to leave the weights unpacked, and its parts are not.
  static void expect_same_as_packed(const Example& example, const Options& how) {
    SCOPED_TRACE(testing::Message() << example.problem);
    const Results together = run(example, options());
    for (const Range some : {Range{16, 1}, {2, 8}})
      expect_same_without_the_others(example, how, together, some);
  }
};

RNNKIT_RUN_ON_EVERY_KERNEL(FewRows);

TEST_P(FewRows, HaveTheSameBitsOnEachSideOfEveryBlock) {
  Options guarded = options();
  for (const Shape& shape : {Shape{2, 17, 1, 48, 2},
                             {1, 17, 512, 53},
                             {1, 17, 1030, 57},
                             {2, 17, 19, 270, 1, Direction::kBidirectional}}) {
    const Example example = data_for(make_case(cell(), shape));
    for (const Guard guard : {Guard::kNone, Guard::kBack}) {
      guarded.guard = guard;
      expect_same_as_packed(example, guarded);
    }
  }
}

TEST_P(FewRows, HaveTheSameBitsWithEachOptionAndOnThreads) {
  ThreadExecutor threads(3);
  for (const Case& problem : with_each_option(make_case(cell(), {2, 17, 5, 51}))) {
    Example example = data_for(problem);
    if (problem.config.coupled_gates) example = with_unused_gate(example, kNan);
    expect_same_as_packed(example, options().with(eager(threads)));
  }
}

}  // namespace
}  // namespace rnnkit::test
