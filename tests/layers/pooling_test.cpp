#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <gtest/gtest.h>

#include "layers/ragged.hpp"

namespace rnnkit::layer_tests {
namespace {

struct Steps {
  std::size_t begin, end;
};

std::vector<Steps> plain_windows(const Pooling& pooling, std::size_t length) {
  if (pooling.window == 0) return {{0, length}};
  const auto size = static_cast<std::size_t>(pooling.window);
  const auto stride = pooling.stride ? static_cast<std::size_t>(pooling.stride) : size;
  std::vector<Steps> windows;
  for (std::size_t begin = 0; begin < length; begin += stride) {
    if (begin + size <= length || pooling.keep_partial)
      windows.push_back({begin, std::min(begin + size, length)});
    if (begin + size >= length) break;
  }
  return windows;
}

struct PoolResults {
  Ragged y, dx;
};

PoolResults plain_pool(const Pooling& pooling, const Ragged& x, const Ragged& dy) {
  const auto features = static_cast<std::size_t>(pooling.features);
  PoolResults out = {Ragged(x.size()), Ragged(x.size())};
  for (std::size_t n = 0; n < x.size(); ++n) {
    out.dx[n].assign(x[n].size(), Values(features));
    for (const auto [begin, end] : plain_windows(pooling, x[n].size())) {
      const Values& grad = dy[n][out.y[n].size()];
      Values& y = out.y[n].emplace_back(features);
      for (std::size_t f = 0; f < features && begin < end; ++f) {
        std::size_t best = begin;
        for (std::size_t t = begin; t < end; ++t) {
          if (pooling.kind == PoolKind::kMean) {
            y[f] += x[n][t][f] / static_cast<double>(end - begin);
            out.dx[n][t][f] += grad[f] / static_cast<double>(end - begin);
          } else if (!std::isnan(x[n][best][f]) && !(x[n][t][f] <= x[n][best][f])) {
            best = t;
          }
        }
        if (pooling.kind == PoolKind::kMean) continue;
        y[f] = x[n][best][f];
        out.dx[n][best][f] += grad[f];
      }
    }
  }
  return out;
}

/// Many ties, and some NaN and infinities.
void coarsen(Ragged& rows, Draw& draw) {
  const double special[] = {kNan, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  for (auto& sequence : rows) {
    for (Values& row : sequence) {
      for (double& value : row)
        value = draw.below(6) == 0 ? special[draw.below(4)] : std::round(value);
    }
  }
}

template <class T>
void check_random_pool(unsigned seed) {
  SCOPED_TRACE(seed);
  Draw draw(seed);
  const Shape shape = draw_shape(draw);
  const Batch batch = shape.batch();
  Pooling pooling = {static_cast<PoolKind>(draw.below(2)), static_cast<Index>(shape.features),
                     static_cast<Index>(draw.below(5))};
  if (pooling.window > 0) pooling.stride = static_cast<Index>(draw.below(6));
  pooling.keep_partial = draw.below(2) == 0;
  Ragged x_rows = shape.draw_rows(draw);
  if (draw.below(2) == 0) coarsen(x_rows, draw);

  Shape out = {plain_windows(pooling, shape.steps).size(), shape.features, shape.layout, {}};
  for (const auto& sequence : x_rows)
    out.lengths.push_back(
        static_cast<std::int32_t>(plain_windows(pooling, sequence.size()).size()));
  std::vector<std::int32_t> lengths(out.lengths.size(), -1);
  Batch pooled = batch;
  ASSERT_EQ(outcome(pooled_batch(pooling, pooled, lengths, pooled)), "ok");
  ASSERT_EQ(lengths, out.lengths);
  ASSERT_EQ(pooled.seq_length, out.batch().seq_length);
  ASSERT_TRUE(pooled.batch_size == batch.batch_size && pooled.layout == batch.layout &&
              pooled.lengths == lengths.data() && !pooled.mask);

  const Ragged dy_rows = out.draw_rows(draw);
  const PoolResults expected = plain_pool(pooling, x_rows, dy_rows);
  const double tolerance = pooling.kind == PoolKind::kMax ? 0 : kTolerance<T>;
  Tensor<T> x(shape, draw_strides(draw), x_rows), y(out, draw_strides(draw), kUntouched);
  ASSERT_EQ(outcome(pool_forward<T>(pooling, batch, x.view(), y.view())), "ok");
  y.expect(expected.y, 0, tolerance, "y");

  const GradReq req = draw.request();
  Tensor<T> dy(out, draw_strides(draw), dy_rows), dx(shape, draw_strides(draw), initial(req));
  const Sequence<T> kept = pooling.kind == PoolKind::kMax ? x.view() : Sequence<T>();
  ASSERT_EQ(outcome(pool_backward<T>(pooling, batch, kept, dy.view(), {dx.view(), req})), "ok");
  dx.expect_gradient(req, expected.dx, tolerance);
}

TEST(Pooling, AgreesWithPlainLoops) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    check_random_pool<float>(seed);
    check_random_pool<double>(seed);
  }
}

TEST(Pooling, GradientsAreTheSlopesOfForward) {
  const Shape shape = {6, 3, Layout::kPacked, {6, 4, 1, 0}};
  for (const PoolKind kind : {PoolKind::kMax, PoolKind::kMean}) {
    for (const Pooling& pooling : {Pooling{kind, 3}, Pooling{kind, 3, 3, 2, true}}) {
      Draw draw(3);
      Values x = draw.values(33), dx(33);
      const Values dy = draw.values(pooling.window == 0 ? 12 : 18);
      const auto forward = [&] {
        Values y(dy.size());
        EXPECT_EQ(outcome(pool_forward<double>(pooling, shape.batch(), x, y)), "ok");
        return y;
      };
      ASSERT_EQ(
          outcome(pool_backward<double>(pooling, shape.batch(), x, dy, {dx, GradReq::kWrite})),
          "ok");
      expect_slopes(x, dx, dy, forward, "dx");
    }
  }
}

// One sequence is very long, and very many end at once.
TEST(Pooling, TakesAPackedBatchInTheTimeOfItsRows) {
  constexpr std::int32_t kMany = 200000;
  Shape shape = {kMany, 1, Layout::kPacked, std::vector<std::int32_t>(kMany / 2, 3)};
  shape.lengths.resize(kMany, 1);
  shape.lengths[0] = kMany;
  const std::vector<float> x(std::size_t{3} * kMany - 3, 0.1F);
  std::vector<float> y(x.size());
  ASSERT_EQ(outcome(pool_forward<float>({PoolKind::kMax, 1, 1}, shape.batch(), x, y)), "ok");
  EXPECT_TRUE(y == x);
  ASSERT_EQ(outcome(pool_forward<float>({PoolKind::kMean, 1}, shape.batch(), x, y)), "ok");
  EXPECT_NEAR(y[0], 0.1, 1e-7);  // A plain sum in float is a thousand times further out.
}

TEST(Pooling, RefusesByNameAndWritesNothing) {
  std::vector<float> memory(32, 1);
  float *const x = &memory[0], *const y = &memory[16];
  const auto pool = [&](const Pooling& pooling, const Batch& batch, Sequence<float> output) {
    return outcome(pool_forward<float>(pooling, batch, x, output));
  };
  constexpr PoolKind kMax = PoolKind::kMax;
  const Pooling pairs = {kMax, 2, 2};
  const Batch batch = {4, 2};
  EXPECT_EQ(pool({static_cast<PoolKind>(2), 2}, batch, y), refusal("kind has the unknown value 2"));
  EXPECT_EQ(pool({kMax}, batch, y), refusal("features is -1, below 1"));
  EXPECT_EQ(pool({kMax, 2, -1}, batch, y), refusal("window is -1, below 0"));
  EXPECT_EQ(pool({kMax, 2, 2, -1}, batch, y), refusal("stride is -1, below 0"));
  EXPECT_EQ(pool({kMax, 2, 0, 2}, batch, y),
            refusal("stride is 2, but a window of 0 is the whole sequence"));
  const std::uint8_t resets[8] = {};
  EXPECT_EQ(pool(pairs, {4, 2, Layout::kTimeMajor, nullptr, resets}, y),
            refusal("resets is given, but a window could span two episodes", Code::kUnsupported));
  EXPECT_EQ(pool(pairs, batch, nullptr), refusal("y is null"));
  EXPECT_EQ(pool(pairs, batch, x), refusal("y overlaps x"));
  Shape packed = {4, 2, Layout::kPacked, {4, 3}};
  std::vector<float> too_short(5);
  EXPECT_EQ(pool(pairs, packed.batch(), too_short), refusal("y has a size of 5, but needs 6"));

  EXPECT_EQ(outcome(pool_backward<float>(pairs, batch, nullptr, y, {x, GradReq::kWrite})),
            refusal("x is null"));
  EXPECT_EQ(outcome(pool_backward<float>(pairs, batch, x, y, {x, GradReq::kWrite})),
            refusal("dx overlaps x"));
  EXPECT_EQ(outcome(pool_backward<float>(pairs, batch, x, y, {nullptr, GradReq::kAddTo})),
            refusal("dx is null, but its request is not kNull"));
  EXPECT_EQ(memory, std::vector<float>(32, 1));

  Batch pooled;
  std::vector<std::int32_t> lengths(1);
  EXPECT_EQ(outcome(pooled_batch(pairs, batch, lengths, pooled)),
            refusal("pooled_lengths has a count of 1, but batch_size is 2"));
  EXPECT_EQ(outcome(pooled_batch(pairs, packed.batch(), packed.lengths, pooled)),
            refusal("pooled_lengths overlaps lengths"));
  EXPECT_EQ(pooled.seq_length, -1);
}

}  // namespace
}  // namespace rnnkit::layer_tests
