#include "ratios.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>

#include "alternate.hpp"
#include "baseline/fixed_lstm.hpp"

namespace bench {
namespace {

/// Shapes with more operations than this take too long to alternate many times.
constexpr double kMaxFlops = 6e9;

/// The kind of model that processes audio sample by sample.
Shape small_lstm(Index hidden_size) {
  constexpr Index kSteps = 64;
  return lstm_shape(false, kSteps, 1, 1, hidden_size);
}

constexpr const char* kLongLstm = "long-lstm";

/// Without checkpoints its reserve takes gigabytes.
Shape long_lstm() {
  constexpr Index kSteps = 10000, kSequences = 32, kSize = 256;
  Shape shape = lstm_shape(true, kSteps, kSequences, kSize, kSize);
  shape.name = kLongLstm;
  shape.config.num_layers = 2;
  return shape;
}

std::string label(const Shape& shape, int threads) {
  return shape.name + "/threads:" + std::to_string(threads);
}

void register_same_results(const std::string& name, const Side& subject, const Side& reference) {
  Alternation alternation{"ratio/" + name, subject, reference};
  alternation.tolerance = kWithinRounding;
  register_alternation(alternation);
}

void register_less_work(const std::string& kind, const Shape& shape, const Usage& usage,
                        double work) {
  register_alternation({"ratio/" + kind + "/" + label(shape, usage.threads),
                        {shape, usage},
                        {shape, Usage{usage.threads}},
                        {{"work", work}}});
}

void register_small_models() {
  constexpr Index kStreamedSize = 16;
  Usage step_by_step;
  step_by_step.step_by_step = true;
  const Shape streamed = small_lstm(kStreamedSize);
  register_same_results("one-step/H:" + std::to_string(kStreamedSize), {streamed, step_by_step},
                        {streamed, Usage{}});
  for (const Index size : kFixedLstmSizes) {
    const Shape shape = small_lstm(size);
    register_same_results("fixed-eigen/H:" + std::to_string(size), {shape, Usage{}},
                          {shape, make_fixed_lstm_workload});
  }
}

/// The lengths are spread evenly and then shuffled, so that no lucky draw shortens the batch.
void register_ragged(const Shape& shape, int threads) {
  const Index count = shape.batch.batch_size;
  Usage usage{threads};
  for (Index n = 0; n < count; ++n) {
    const Index length = 1 + (2 * n + 1) * shape.batch.seq_length / (2 * count);
    usage.lengths.push_back(static_cast<std::int32_t>(length));
  }
  std::shuffle(usage.lengths.begin(), usage.lengths.end(), std::mt19937());
  const double live_rows = std::accumulate(usage.lengths.begin(), usage.lengths.end(), 0.0);
  register_less_work("ragged", shape, usage, live_rows / static_cast<double>(shape.rows()));
}

void register_null_requests(const Shape& shape) {
  // Forward, the data gradients and the weight gradients are each a third of the products.
  Usage frozen;
  frozen.dparams = rnnkit::GradReq::kNull;
  register_less_work("null-weights", shape, frozen, 2.0 / 3);

  const rnnkit::Block w_ih = rnnkit::param_block(shape.config, 0, 0, rnnkit::Param::kInputWeight);
  const Index dx_flops = 2 * shape.directions() * shape.rows() * w_ih.rows * w_ih.cols;
  Usage without_dx;
  without_dx.dx = rnnkit::GradReq::kNull;
  register_less_work("null-x", shape, without_dx,
                     1 - static_cast<double>(dx_flops) / flop_count(shape));
}

void register_precision(rnnkit::Precision precision, const Shape& shape, int threads) {
  Usage narrow{threads};
  narrow.precision = precision;
  const std::string prefix = "precision/" + std::string(rnnkit::name(precision)) + "/";
  Alternation alternation{prefix + label(shape, threads), {shape, narrow}, {shape, Usage{threads}}};
  alternation.tolerance = kRoughly;
  register_alternation(alternation);
}

/// The interval is the square root of T, about where T/K + K is least.
void register_checkpoint(const Shape& shape, int threads) {
  constexpr int kRoundsIfSlow = 3;
  const Index interval = std::lround(std::sqrt(shape.batch.seq_length));
  Shape checkpointed = shape;
  checkpointed.batch.checkpoint_interval = interval;
  Alternation alternation{
      "checkpoint/" + label(shape, threads) + "/interval:" + std::to_string(interval),
      {checkpointed, Usage{threads}},
      {shape, Usage{threads}},
      {{"bytes", static_cast<double>(training_bytes(checkpointed))},
       {"bytes_without", static_cast<double>(training_bytes(shape))}}};
  alternation.tolerance = kIdentical;
  if (shape.name == kLongLstm) alternation.rounds = kRoundsIfSlow;
  register_alternation(alternation);
}

}  // namespace

void register_precisions(const std::vector<Shape>& shapes, const std::vector<int>& thread_counts) {
  using rnnkit::Precision;
  for (const Precision precision : {Precision::kFloat16, Precision::kBFloat16, Precision::kInt8}) {
    for (const Shape& shape : shapes) {
      if (shape.training) continue;
      for (const int threads : thread_counts) register_precision(precision, shape, threads);
    }
  }
}

void register_checkpoints(const std::vector<Shape>& shapes, const std::vector<int>& thread_counts) {
  for (const Shape& shape : shapes) {
    if (shape.name != "hydrology" && shape.name != "char-lstm") continue;
    for (const int threads : thread_counts) register_checkpoint(shape, threads);
  }
  for (const int threads : thread_counts) register_checkpoint(long_lstm(), threads);
}

void register_ratios(const std::vector<Shape>& shapes, const std::vector<int>& thread_counts) {
  register_small_models();
  for (const Shape& shape : shapes) {
    if (flop_count(shape) > kMaxFlops) continue;
    register_same_results("oversubscribed/" + shape.name, {shape, Usage{4}}, {shape, Usage{2}});
  }
  for (const Shape& shape : shapes) {
    if (shape.training && flop_count(shape) <= kMaxFlops) register_null_requests(shape);
  }
  for (const Shape& shape : shapes) {
    if (shape.name != "batch-lstm" && shape.name != "char-lstm") continue;
    for (const int threads : thread_counts) register_ragged(shape, threads);
  }
}

}  // namespace bench
