// Models whose weights are far larger than any cache. Each reference is computed once, from data
// that both scalars hold exactly, and serves every target and request.
#include "support/executors.hpp"
#include "support/kernel_test.hpp"

namespace rnnkit::test {
namespace {

class FullSize : public CellTest {
 protected:
  static void expect_every_request_met(const Shape& shape) {
    const Example example = make_example(make_case(GetParam(), shape), Scalar::kFloat);
    ThreadExecutor executor(2);
    for (const Target& target : targets_under_test()) {
      const Options write = Options{target}.with({&executor});
      // Between them, these three give each gradient each request.
      for (const Options& options :
           {write, write.with_gradients(GradReq::kAddTo).with(kDparams, GradReq::kNull),
            write.with_gradients(GradReq::kNull).with(kDparams, GradReq::kAddTo)}) {
        EXPECT_TRUE(matches_reference(example, options));
      }
      EXPECT_TRUE(matches_reference(example, write.with(Pass::kInference)));
    }
  }
};

RNNKIT_RUN_ON_EVERY_CELL(FullSize);

TEST_P(FullSize, ThreeLayersMatchTheReference) { expect_every_request_met({5, 32, 800, 800, 3}); }

TEST_P(FullSize, TwoBidirectionalLayersMatchTheReference) {
  expect_every_request_met({5, 20, 800, 800, 2, Direction::kBidirectional});
}

}  // namespace
}  // namespace rnnkit::test
