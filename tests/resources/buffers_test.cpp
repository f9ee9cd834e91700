// What a caller may do with a workspace, a reserve and prepacked weights.
#include <algorithm>
#include <vector>

#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

using Buffers = KernelTest;
RNNKIT_RUN_ON_EVERY_KERNEL(Buffers);

TEST_P(Buffers, SizedForTheLargestBatchServeEverySmallerOne) {
  Options oversized = options();
  oversized.sized_for = Batch{41, 13};
  for (const Direction direction : kDirections) {
    for (const Index steps : {0, 1, 40}) {
      for (const Index sequences : {1, 12, 13}) {
        const Example example = example_of({steps, sequences, 3, 9, 2, direction});
        EXPECT_TRUE(matches_reference_in_every_pass(example, oversized));
      }
    }
  }
}

TEST_P(Buffers, OneReserveServesBackwardTwice) {
  const Example example = example_of(kSmallStack);
  Options twice = options();
  twice.backward_calls = 2;
  EXPECT_TRUE(same_bits(run(example, twice), run(example, options())));
}

/// Runs `entry` after the `spent` inputs, and y, have been overwritten.
template <class T>
Results run_without(Entry entry, const Example& example, const Options& options,
                    const std::vector<Input>& spent) {
  Call<T> call(example, options);
  const Arguments<T> arguments = call.prepare(entry);
  const auto nan = static_cast<T>(kNan);
  for (const Input input : spent) std::fill_n(call.data(input), example.problem.size(input), nan);
  std::fill_n(call.data(kY), example.problem.size(kY), nan);
  EXPECT_TRUE(invoke(entry, arguments).ok());
  return call.results();
}

auto run_without_for(const Options& options) {
  return options.target.scalar == Scalar::kFloat ? run_without<float> : run_without<double>;
}

TEST_P(Buffers, PrepackedWeightsOutliveTheParameters) {
  const Example example = example_of(kSmallStack);
  const Options packed = options().with(Pass::kPrepacked);
  EXPECT_TRUE(same_bits(run_without_for(packed)(Entry::kPrepacked, example, packed, {kParams}),
                        run(example, packed)));
}

TEST_P(Buffers, TheReserveOutlivesYAndTheInitialState) {
  const Example example = example_of(kSmallStack);
  Results results = run_without_for(options())(Entry::kBackward, example, options(), {kHx, kCx});
  results[kY].clear();
  EXPECT_TRUE(same_bits(results, run(example, options())));
}

}  // namespace
}  // namespace rnnkit::test
