// Built with -ffp-contract=fast, so that a * b + c is one instruction wherever the target has it.
#include "peak.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <rnnkit/api.hpp>

namespace bench {
namespace {

using Float4 [[gnu::vector_size(16)]] = float;

/// Independent sums: enough to hide the latency of every pipe, and few enough to stay in registers.
#if defined(__x86_64__)
constexpr int kChains = 14;
#else
constexpr int kChains = 24;
#endif
constexpr int kRounds = 1 << 20;  ///< A few milliseconds.
constexpr int kTrials = 8;        ///< The best one counts, since noise only ever slows a trial.

/// Returns the number of operations done. Inlined, so that it takes its caller's target.
template <class Vector>
[[gnu::always_inline]] inline double multiply_add() {
  constexpr std::size_t kLanes = sizeof(Vector) / sizeof(float);
  volatile float opaque = 0.5F;  // Keeps the compiler from folding or dropping the loop.
  const Vector factor = Vector{} + opaque;
  Vector sums[kChains];
#pragma GCC unroll 32
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 32
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  Vector total = {};
#pragma GCC unroll 32
  for (const Vector& sum : sums) total += sum;
  for (std::size_t lane = 0; lane < kLanes; ++lane) opaque = total[lane];
  return 2.0 * kLanes * kChains * kRounds;
}

#if defined(__x86_64__)
using Float8 [[gnu::vector_size(32)]] = float;
using Float16 [[gnu::vector_size(64)]] = float;

[[gnu::target("avx2,fma")]] double multiply_add_avx2() { return multiply_add<Float8>(); }
[[gnu::target("avx512f")]] double multiply_add_avx512() { return multiply_add<Float16>(); }
#endif

double multiply_add_on([[maybe_unused]] rnnkit::Isa isa) {
#if defined(__x86_64__)
  if (isa == rnnkit::Isa::kAvx512) return multiply_add_avx512();
  if (isa == rnnkit::Isa::kAvx2) return multiply_add_avx2();
#endif
  return multiply_add<Float4>();
}

}  // namespace

double measure_peak_flops(int threads) {
  const rnnkit::Isa isa = rnnkit::best_isa();
  double peak = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    double flops = 0;
    const auto start = std::chrono::steady_clock::now();
#pragma omp parallel num_threads(threads) reduction(+ : flops)
    flops += multiply_add_on(isa);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    peak = std::max(peak, flops / elapsed.count());
  }
  return peak;
}

}  // namespace bench
