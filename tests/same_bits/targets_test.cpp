// The same bits on every target with a fused multiply-add. tests/builds holds Arm and Windows to
// the same hashes.
#include <gtest/gtest.h>

#include "support/case.hpp"
#include "support/recorded_hashes.hpp"

namespace rnnkit::test {
namespace {

TEST(Targets, WithFusedMultiplyAddGiveTheRecordedBits) {
  if (!has_fused_multiply_add(best_isa())) GTEST_SKIP() << "this CPU has no such target";
  for (const Isa isa : kIsas) {
    if (!supported(isa) || !has_fused_multiply_add(isa)) continue;
    EXPECT_STREQ(first_difference_from_recorded_hashes<float>({nullptr, 0, isa}), nullptr)
        << name(isa);
    EXPECT_STREQ(first_difference_from_recorded_hashes<double>({nullptr, 0, isa}), nullptr)
        << name(isa);
  }
}

}  // namespace
}  // namespace rnnkit::test
