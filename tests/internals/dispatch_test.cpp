// A plan takes the kernels that the runtime asks for. Their results are too alike to tell.
#include <gtest/gtest.h>

#include <rnnkit/rnnkit.hpp>

namespace rnnkit::detail {
namespace {

const Kernels<float>* kernels_of(Isa isa) {
  const Runtime runtime{nullptr, 0, isa};
  const Config config{Cell::kLstm, 1, 1};
  return Plan<float>(config, {1, 1}, Pass::kInference, runtime, Precision::kFull).kernels;
}

TEST(Dispatch, TakesThePortableKernelsWhenAsked) {
  EXPECT_EQ(kernels_of(Isa::kPortable), &portable::kKernels<float>);
}

#if RNNKIT_X86_TARGETS
TEST(Dispatch, TakesEachInstructionSetThatTheCompilerFindsAndByDefaultTheWidest) {
  const Kernels<float>* widest = &portable::kKernels<float>;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    EXPECT_TRUE(supported(Isa::kAvx2));
    EXPECT_EQ(kernels_of(Isa::kAvx2), widest = &avx2::kKernels<float>);
  }
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")) {
    EXPECT_TRUE(supported(Isa::kAvx512));
    EXPECT_EQ(kernels_of(Isa::kAvx512), widest = &avx512::kKernels<float>);
  }
  EXPECT_EQ(kernels_of(Isa::kBest), widest);
}
#elif RNNKIT_NEON_TARGET
TEST(Dispatch, TakesNeonByDefault) { EXPECT_EQ(kernels_of(Isa::kBest), &neon::kKernels<float>); }
#endif

}  // namespace
}  // namespace rnnkit::detail
