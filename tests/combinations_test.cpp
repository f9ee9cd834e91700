// Seeded random combinations of every option, against the reference and on several threads.
#include "support/executors.hpp"
#include "support/kernel_test.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

class Combinations : public KernelTest {
 protected:
  static void expect_correct(const Shape& largest, unsigned count) {
    const Target target = options().target;
    // Each kernel gets cases of its own, so that between them they try more.
    const auto kernel =
        static_cast<unsigned>(target.isa) * 2 + static_cast<unsigned>(target.scalar);
    for (unsigned seed = kernel * count; seed < (kernel + 1) * count && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << "random seed " << seed);
      Dice dice(~seed);
      const Example example = random_example(cell(), largest, target.scalar, seed);
      const Options alone = random_options(example, target, dice);
      EXPECT_TRUE(matches_reference_in_every_pass(example, alone));
      expect_same_on_threads(example, alone, dice);
    }
  }

  static void expect_same_on_threads(const Example& example, const Options& alone, Dice& dice) {
    ThreadExecutor threads(static_cast<int>(dice.between(2, 7)));
    SerialExecutor serial;
    const Runtime runtime = dice.one_in(4) ? eager(serial) : eager(threads);
    for (const Pass pass : {dice.pick(kForwardPasses), Pass::kBackward}) {
      const Options shared = alone.with(pass).with(runtime);
      const Results expected = run(example, alone.with(pass));
      const Results actual = run(example, shared);
      for (const Output output : kOutputs) {
        EXPECT_TRUE(same_bits(actual[output], expected[output]))
            << name(output) << " of " << example.problem << ", " << shared;
      }
    }
  }
};

RNNKIT_RUN_ON_EVERY_KERNEL(Combinations);

TEST_P(Combinations, OfSmallSizes) { expect_correct({6, 9, 12, 20, 3}, 60); }

TEST_P(Combinations, OverSeveralPanels) { expect_correct({3, 7, 40, 75, 2}, 12); }

TEST_P(Combinations, OverSeveralChunksAndSpans) { expect_correct({70, 45, 4, 5, 3}, 8); }

}  // namespace
}  // namespace rnnkit::test
