#include <cmath>
#include <cstdint>
#include <vector>

#include <gtest/gtest.h>

#include "layers/ragged.hpp"

namespace rnnkit::layer_tests {
namespace {

struct NormResults {
  Ragged y, dx;
  Values mean = {}, variance = {}, dscale = {}, dshift = {};
  double rows = 0;
};

/// Uses the batch's own statistics unless some are given.
NormResults plain_norm(const Ragged& x, const Ragged& dy, const Values& scale, const Values& shift,
                       double eps, const Values& given_mean = {},
                       const Values& given_variance = {}) {
  NormResults out = {x, x};
  const auto each = [&](const std::function<void(std::size_t, std::size_t)>& visit) {
    for (std::size_t n = 0; n < x.size(); ++n) {
      for (std::size_t t = 0; t < x[n].size(); ++t) visit(n, t);
    }
  };
  each([&](std::size_t, std::size_t) { ++out.rows; });
  const bool frozen = !given_mean.empty();
  for (std::size_t f = 0; f < scale.size(); ++f) {
    double mean = 0, variance = 0, dscale = 0, dshift = 0;
    each([&](std::size_t n, std::size_t t) { mean += x[n][t][f]; });
    if (out.rows > 0) mean /= out.rows;
    each([&](std::size_t n, std::size_t t) { variance += std::pow(x[n][t][f] - mean, 2); });
    if (out.rows > 0) variance /= out.rows;
    if (frozen) mean = given_mean[f], variance = given_variance[f];
    const double deviation = std::sqrt(variance + eps);
    each([&](std::size_t n, std::size_t t) {
      const double z = (x[n][t][f] - mean) / deviation;
      out.y[n][t][f] = z * scale[f] + shift[f];
      dscale += dy[n][t][f] * z;
      dshift += dy[n][t][f];
    });
    each([&](std::size_t n, std::size_t t) {
      const double z = (x[n][t][f] - mean) / deviation;
      const double shared = frozen ? 0 : (dshift + z * dscale) / out.rows;
      out.dx[n][t][f] = (dy[n][t][f] - shared) * scale[f] / deviation;
    });
    out.mean.push_back(mean);
    out.variance.push_back(variance);
    out.dscale.push_back(dscale);
    out.dshift.push_back(dshift);
  }
  return out;
}

template <class T>
std::vector<T> narrowed(const Values& values) {
  std::vector<T> all;
  all.reserve(values.size());
  for (const double value : values) all.push_back(static_cast<T>(value));
  return all;
}

template <class T>
void check_random_norm(unsigned seed) {
  SCOPED_TRACE(seed);
  Draw draw(seed);
  const Shape shape = draw_shape(draw);
  const Batch batch = shape.batch();
  const std::size_t features = shape.features;
  const BatchNorm norm = {static_cast<Index>(features), 0.01, 0.25};
  const bool frozen = draw.below(2) == 0, scales = draw.below(3) > 0, shifts = draw.below(3) > 0;
  const Values scale = scales ? draw.values(features) : Values(features, 1);
  const Values shift = shifts ? draw.values(features) : Values(features, 0);
  const Values old_mean = draw.values(features), old_variance = draw.values(features, 3);
  const Ragged x_rows = shape.draw_rows(draw), dy_rows = shape.draw_rows(draw);
  const NormResults expected = plain_norm(x_rows, dy_rows, scale, shift, norm.eps,
                                          frozen ? old_mean : Values(), old_variance);

  const std::vector<T> scale_values = narrowed<T>(scale), shift_values = narrowed<T>(shift);
  NormParams<T> params;
  if (scales) params.scale = scale_values;
  if (shifts) params.shift = shift_values;
  std::vector<T> mean = narrowed<T>(old_mean), variance = narrowed<T>(old_variance);
  std::vector<T> saved_mean = narrowed<T>(Values(features, kNan)), inverse = saved_mean;
  const RunningStats<T> running = {mean, variance};
  const SavedStats<T> saved = {saved_mean, inverse};

  Tensor<T> x(shape, draw_strides(draw), x_rows), dy(shape, draw_strides(draw), dy_rows);
  const bool in_place = draw.below(3) == 0;
  Tensor<T> y = in_place ? x : Tensor<T>(shape, draw_strides(draw), kNan);
  const Sequence<T> input = in_place ? y.view() : x.view();
  ASSERT_EQ(outcome(frozen ? batch_norm_inference<T>(norm, batch, params, input, y.view(), running)
                           : batch_norm_training<T>(norm, batch, params, input, y.view(), running,
                                                    saved)),
            "ok");
  y.expect(expected.y, 0, kTolerance<T>, "y");
  for (std::size_t f = 0; f < features; ++f) {
    double new_mean = old_mean[f], new_variance = old_variance[f];
    if (!frozen && expected.rows > 1) {
      new_mean = 0.75 * new_mean + 0.25 * expected.mean[f];
      new_variance =
          0.75 * new_variance + 0.25 * expected.variance[f] * expected.rows / (expected.rows - 1);
    }
    expect_close(mean[f], new_mean, kTolerance<T>, "running.mean");
    expect_close(variance[f], new_variance, kTolerance<T>, "running.variance");
    if (frozen) continue;
    expect_close(saved_mean[f], expected.mean[f], kTolerance<T>, "saved.mean");
    expect_close(inverse[f], 1 / std::sqrt(expected.variance[f] + norm.eps), kTolerance<T>,
                 "saved.inverse_deviation");
  }

  const GradReq dx_req = draw.request(), scale_req = draw.request(), shift_req = draw.request();
  Tensor<T> separate(shape, draw_strides(draw), initial(dx_req));
  Tensor<T>* const places[] = {&separate, &dy, &x};
  Tensor<T>& dx = *places[dx_req == GradReq::kWrite ? draw.below(3) : 0];
  std::vector<T> dscale = narrowed<T>(Values(features, initial(scale_req)));
  std::vector<T> dshift = narrowed<T>(Values(features, initial(shift_req)));
  const NormGrads<T> grads = {{dx.view(), dx_req}, {dscale, scale_req}, {dshift, shift_req}};
  const bool needs_x = scale_req != GradReq::kNull || (!frozen && dx_req != GradReq::kNull);
  const Sequence<T> kept = needs_x ? x.view() : Sequence<T>();
  ASSERT_EQ(
      outcome(frozen ? batch_norm_backward_frozen<T>(norm, batch, params, kept, dy.view(), grads,
                                                     running)
                     : batch_norm_backward<T>(norm, batch, params, kept, dy.view(), grads, saved)),
      "ok");
  dx.expect_gradient(dx_req, expected.dx, kTolerance<T>);
  for (std::size_t f = 0; f < features; ++f) {
    expect_close(dscale[f], delivered(scale_req, expected.dscale[f]), kTolerance<T>, "dscale");
    expect_close(dshift[f], delivered(shift_req, expected.dshift[f]), kTolerance<T>, "dshift");
  }
}

TEST(BatchNorm, AgreesWithPlainLoops) {
  for (unsigned seed = 0; seed < 600; ++seed) {
    check_random_norm<float>(seed);
    check_random_norm<double>(seed);
  }
}

TEST(BatchNorm, GradientsAreTheSlopesOfForward) {
  const Shape shape = {4,         3,    Layout::kTimeMajor,
                       {2, 4, 0}, true, {1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1}};
  const Batch batch = shape.batch();
  const BatchNorm norm = {3};
  for (const bool frozen : {false, true}) {
    Draw draw(1);
    Values x = draw.values(36), scale = draw.values(3), shift = draw.values(3);
    const Values dy = draw.values(36), mean = draw.values(3), variance = draw.values(3, 3);
    Values saved_mean(3), inverse(3), dx(36), dscale(3), dshift(3);
    const NormParams<double> params = {scale, shift};
    const SavedStats<double> saved = {saved_mean, inverse};
    const auto forward = [&] {
      Values y(36);
      EXPECT_TRUE((frozen
                       ? batch_norm_inference<double>(norm, batch, params, x, y, {mean, variance})
                       : batch_norm_training<double>(norm, batch, params, x, y, {}, saved))
                      .ok());
      return y;
    };
    forward();
    const NormGrads<double> grads = {
        {dx, GradReq::kWrite}, {dscale, GradReq::kWrite}, {dshift, GradReq::kWrite}};
    ASSERT_EQ(
        outcome(frozen ? batch_norm_backward_frozen<double>(norm, batch, params, x, dy, grads,
                                                            {mean, variance})
                       : batch_norm_backward<double>(norm, batch, params, x, dy, grads, saved)),
        "ok");
    expect_slopes(x, dx, dy, forward, "dx");
    expect_slopes(scale, dscale, dy, forward, "dscale");
    expect_slopes(shift, dshift, dy, forward, "dshift");
  }
}

// At this mean, floats are a sixteenth apart: the deviation is some eighteen of those.
TEST(BatchNorm, IsAccurateInFloatWithALargeMeanAndManyRows) {
  const Shape shape = {100000, 1, Layout::kTimeMajor, {100000}};
  Draw draw(2);
  Ragged x_rows = shape.draw_rows(draw), dy_rows = shape.draw_rows(draw);
  for (std::size_t t = 0; t < shape.steps; ++t) {
    dy_rows[0][t][0] += x_rows[0][t][0] + 1;
    x_rows[0][t][0] = static_cast<float>(x_rows[0][t][0] + 1000000.03);
  }
  const NormResults expected = plain_norm(x_rows, dy_rows, {1}, {0}, 1e-5);
  Tensor<float> x(shape, Strides::kDense, x_rows), dy(shape, Strides::kDense, dy_rows);
  Tensor<float> out(shape, Strides::kDense, kNan);
  std::vector<float> mean(1), inverse(1), dscale(1);
  ASSERT_EQ(outcome(batch_norm_training<float>({1}, shape.batch(), {}, x.view(), out.view(), {},
                                               {mean, inverse})),
            "ok");
  out.expect(expected.y, 0, 5e-7, "y");
  ASSERT_EQ(outcome(batch_norm_backward<float>(
                {1}, shape.batch(), {}, x.view(), dy.view(),
                {{out.view(), GradReq::kWrite}, {dscale, GradReq::kWrite}}, {mean, inverse})),
            "ok");
  out.expect(expected.dx, 0, 1e-6, "dx");
  expect_close(dscale[0], expected.dscale[0], 5e-7, "dscale");
}

TEST(BatchNorm, AConstantFeatureGivesExactlyTheShift) {
  const std::vector<float> x(1000, 12345.678F), shift = {0.1F};
  std::vector<float> y(1000);
  ASSERT_EQ(outcome(batch_norm_training<float>({1}, {1000, 1}, {{}, shift}, x, y, {}, {})), "ok");
  EXPECT_EQ(y, std::vector<float>(1000, 0.1F));
}

TEST(BatchNorm, NanStaysInItsFeatureAndResetsChangeNothing) {
  const Values x = {1, 5, kNan, 7};
  const std::uint8_t resets[] = {0, 1};
  Values y(4);
  const Batch batch = {2, 1, Layout::kTimeMajor, nullptr, resets};
  ASSERT_EQ(outcome(batch_norm_training<double>({2, 1e-30}, batch, {}, x, y, {}, {})), "ok");
  EXPECT_TRUE(std::isnan(y[0]) && std::isnan(y[2]));
  EXPECT_EQ((Values{y[1], y[3]}), (Values{-1, 1}));
}

TEST(BatchNorm, RefusesByNameAndWritesNothing) {
  std::vector<float> memory(64, 1);
  const auto at = [&](std::size_t first, std::size_t count) {
    return Span<float>(&memory[first], count);
  };
  float *const x = &memory[0], *const y = &memory[16];
  const Span<float> a = at(40, 2), b = at(42, 2);
  const auto train = [](const BatchNorm& norm, const Batch& batch, Sequence<float> input,
                        Sequence<float> output, const NormParams<float>& params = {},
                        const RunningStats<float>& running = {},
                        const SavedStats<float>& saved = {}) {
    return outcome(batch_norm_training<float>(norm, batch, params, input, output, running, saved));
  };
  const Batch batch = {3, 2};
  EXPECT_EQ(train({}, batch, x, y), refusal("features is -1, below 1"));
  EXPECT_EQ(train({2, 0}, batch, x, y),
            refusal("eps is 0, but must be finite and at least 1.17549e-38"));
  EXPECT_EQ(train({2, 1, 1.5}, batch, x, y), refusal("momentum is 1.5, outside [0, 1]"));
  EXPECT_EQ(train({2, 1, kNan}, batch, x, y), refusal("momentum is nan, outside [0, 1]"));
  EXPECT_EQ(train({2}, {}, x, y), refusal("seq_length is -1, below 0"));
  EXPECT_EQ(train({2}, {kMaxSeqLength, kMaxBatchSize}, x, y),
            refusal("seq_length 2147483647, batch_size 2147483647 and features 2 overflow the "
                    "address space",
                    Code::kOverflow));
  EXPECT_EQ(train({2}, Shape{3, 2, Layout::kTimeMajor, {1, 4}}.batch(), x, y),
            refusal("lengths[1] is 4, above seq_length 3"));
  EXPECT_EQ(train({2}, Shape{1, 2, Layout::kPacked, {1}, true, {1}}.batch(), x, y),
            refusal("mask is set, but packed rows have no holes", Code::kUnsupported));
  EXPECT_EQ(train({2}, batch, nullptr, y), refusal("x is null"));
  EXPECT_EQ(train({2}, batch, x, nullptr), refusal("y is null"));
  std::vector<float> too_short(11);
  EXPECT_EQ(train({2}, batch, x, too_short), refusal("y has a size of 11, but needs 12"));
  EXPECT_EQ(train({2}, batch, x, {y, 4, 2, 1}),
            refusal("y has a direction_stride, which is only for a cell's y and dy"));
  EXPECT_EQ(train({2}, batch, x, {y, 4, 1}),
            refusal("y has a batch_stride of 1, below the 2 that keeps its rows from overlapping"));
  EXPECT_EQ(train({2}, batch, x, x + 2), refusal("y overlaps x"));
  EXPECT_EQ(train({2}, batch, x, {x, 2, 6}), refusal("y overlaps x"));
  EXPECT_EQ(train({2}, batch, x, y, {at(40, 3)}),
            refusal("scale has a count of 3, but features is 2"));
  EXPECT_EQ(train({2}, batch, x, y, {a, at(20, 2)}), refusal("y overlaps shift"));
  EXPECT_EQ(train({2}, batch, x, y, {}, {a}), refusal("running.variance is null"));
  EXPECT_EQ(train({2}, batch, x, y, {}, {a, b}, {a, b}),
            refusal("saved.mean overlaps running.mean"));
  EXPECT_EQ(outcome(batch_norm_inference<float>({2}, batch, {}, x, y, {})),
            refusal("running.mean is null"));

  const auto back = [&](const float* input, const NormGrads<float>& grads) {
    return outcome(batch_norm_backward<float>({2}, batch, {}, input, y, grads, {a, b}));
  };
  EXPECT_EQ(back(nullptr, {{y, GradReq::kWrite}}), refusal("x is null"));
  EXPECT_EQ(back(x, {{y + 1, GradReq::kWrite}}), refusal("dx overlaps dy"));
  EXPECT_EQ(back(x, {{y, static_cast<GradReq>(2)}}),
            refusal("dx has a request that is not kNull, kWrite or kAddTo"));
  EXPECT_EQ(back(x, {{y, GradReq::kWrite}, {{}, GradReq::kAddTo}}),
            refusal("dscale is null, but its request is not kNull"));
  EXPECT_EQ(back(x, {{y, GradReq::kWrite}, {}, {b, GradReq::kWrite}}),
            refusal("dshift overlaps saved.inverse_deviation"));
  EXPECT_EQ(memory, std::vector<float>(64, 1));

  // Column blocks of one matrix interleave, but share nothing.
  EXPECT_EQ(train({2}, batch, {x, 8, 4}, {x + 2, 8, 4}), "ok");
}

}  // namespace
}  // namespace rnnkit::layer_tests
