// The largest requests: those that work, and those that are refused.
#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#ifndef _WIN32
#include <sys/mman.h>
#endif

#include "support/compare.hpp"
#include "support/dice.hpp"
#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

constexpr Index kBeyondInt32 = Index{1} << 31;

TEST(Limits, EachIsAcceptedAndOneMoreIsRefused) {
  const auto expect = [](auto Case::*group, auto field, Index limit, const char* cause) {
    Case problem = make_case(Cell::kLstm, kShape);
    problem.*group.*field = limit;
    for (const Pass pass : kPasses) {
      EXPECT_GT(workspace_bytes<double>(problem.config, problem.batch, pass), 0U) << cause;
    }
    ++(problem.*group.*field);
    expect_status(check<float>(problem.config, problem.batch, Pass::kInference), Code::kOverflow,
                  cause);
  };
  expect(&Case::config, &Config::input_size, kMaxFeatures, "input_size");
  expect(&Case::config, &Config::hidden_size, kMaxFeatures, "hidden_size");
  expect(&Case::config, &Config::projection_size, kMaxFeatures, "projection_size");
  expect(&Case::config, &Config::num_layers, kMaxLayers, "num_layers");
  expect(&Case::batch, &Batch::seq_length, kMaxSeqLength, "seq_length");
  expect(&Case::batch, &Batch::batch_size, kMaxBatchSize, "batch_size");
}

/// Doubles one axis of the batch until it is refused. A size that wrapped round would shrink.
void expect_growth_until_refused(const Config& config, Batch batch, Index Batch::*axis) {
  std::vector<std::size_t> before(kPasses.size() + 2, 1);
  for (batch.*axis = 1;; batch.*axis *= 2) {
    const Status status = check<double>(config, batch, Pass::kBackward);
    if (!status.ok()) return expect_status(status, Code::kOverflow, "");
    const std::vector<std::size_t> sizes = all_sizes<double>(config, batch);
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      ASSERT_TRUE(before[index] <= sizes[index] && sizes[index] <= std::size_t{PTRDIFF_MAX})
          << "size " << index << " of " << Case{config, batch};
    }
    before = sizes;
  }
}

TEST(Limits, NoSizeWrapsRoundBeforeItsRequestIsRefused) {
  Dice dice(1);
  const auto up_to = [&](Index limit) {
    return std::max<Index>(limit >> dice.between(0, limit > kMaxFeatures ? 31 : 20), 1);
  };
  for (int count = 0; count < 2000 && !HasFailure(); ++count) {
    Config config{dice.pick(kCells), up_to(kMaxFeatures), up_to(kMaxFeatures), up_to(kMaxLayers),
                  dice.pick(kDirections)};
    if (config.cell == Cell::kLstm && dice.one_in(2)) config.projection_size = up_to(kMaxFeatures);
    const Batch batch{up_to(kMaxSeqLength), up_to(kMaxBatchSize)};
    expect_growth_until_refused(config, batch, &Batch::seq_length);
    expect_growth_until_refused(config, batch, &Batch::batch_size);
  }
}

TEST(Limits, SizesCountBeyondTwoToThe31Elements) {
  const Case problem = make_case(Cell::kLstm, {600, 1000, 128, 128, 4, Direction::kBidirectional});
  const std::size_t units = problem.size(kHx) * static_cast<std::size_t>(problem.batch.seq_length);
  const std::size_t gates = 4 * units;
  ASSERT_GT(gates, std::size_t{kBeyondInt32});
  const std::size_t reserve = reserve_bytes<float>(problem.config, problem.batch) / sizeof(float);
  EXPECT_TRUE(reserve > gates && reserve < 7 * units) << reserve;
  const std::size_t deltas = deltas_bytes<float>(problem.config, problem.batch) / sizeof(float);
  EXPECT_TRUE(deltas > gates && deltas < 5 * units) << deltas;
}

#ifndef _WIN32  // It has no pages that are committed only when touched.
// Of all this address space, only the pages that hold rows are ever touched.
TEST(Limits, RowsMayLieMoreThanTwoToThe31ElementsApart) {
  constexpr Shape kTwoSteps{2, 1, 5, 7, 2};
  constexpr Index kSlot = 64;
  constexpr std::size_t kBytes = (kBeyondInt32 + 4 * kSlot) * sizeof(float);
  void* const pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) GTEST_SKIP() << "8 GiB of address space are not to be had";
  float* free_slot = static_cast<float*>(pages);
  const auto spread = [&](const float* dense, Index width) {
    std::copy_n(dense, width, free_slot);
    std::copy_n(dense + width, width, free_slot + kBeyondInt32);
    return Sequence<float>(std::exchange(free_slot, free_slot + kSlot), kBeyondInt32, width);
  };
  const auto gather = [](const Sequence<float>& view, float* dense) {
    std::copy_n(view.data, view.batch_stride, dense);
    std::copy_n(view.data + kBeyondInt32, view.batch_stride, dense + view.batch_stride);
  };

  const Example example = make_example(make_case(Cell::kLstm, kTwoSteps), Scalar::kFloat);
  const Options options;
  Call<float> call(example, options);
  const Sequence<float> x = spread(call.data(kX), kTwoSteps.input_size);
  const Sequence<float> dx = spread(call.data(kDx), kTwoSteps.input_size);
  const Sequence<float> y = spread(call.data(kY), kTwoSteps.hidden_size);
  const Sequence<float> dy = spread(call.data(kDy), kTwoSteps.hidden_size);
  for (const Entry entry : {Entry::kTraining, Entry::kBackward}) {
    Args args = call.prepare(entry);
    args.inputs.x = x;
    args.outputs.y = y;
    args.output_grads.dy = dy;
    args.input_grads.dx.data = dx;
    EXPECT_TRUE(invoke(entry, args).ok());
  }
  gather(y, call.data(kY));
  gather(dx, call.data(kDx));
  munmap(pages, kBytes);
  EXPECT_TRUE(same_bits(call.results(), run(example, options)));
}
#endif

TEST(Limits, AHundredThousandStepsWithoutYRunInTheWorkspaceOfTenThousand) {
  constexpr Index kPiece = 10'000;
  constexpr Index kPieces = 10;
  Dice dice(1);
  for (const Cell cell : kCells) {
    Example example = make_example(make_case(cell, {1, 1, 2, 19, 2}), Scalar::kFloat, {kDy});
    example.problem.batch.seq_length = kPieces * kPiece;
    example.data[kX].resize(example.problem.size(kX));
    for (double& x : example.data[kX]) x = dice.within(1);
    for (const Pass pass : {Pass::kInference, Pass::kPrepacked}) {
      Options options = Options{}.with(pass).with(kY, GradReq::kNull);
      options.sized_for = Batch{kPiece, 1};
      options.guard = Guard::kBack;
      EXPECT_TRUE(same_bits(run_in_pieces(example, options, std::vector(kPieces, kPiece)),
                            run(example, options)))
          << example.problem << ", " << options;
    }
  }
}

}  // namespace
}  // namespace rnnkit::test
