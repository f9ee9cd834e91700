#include "ratios.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>

#include "alternate.hpp"

namespace bench {
namespace {

/// Shapes with more operations than this take too long to alternate many times.
constexpr double kMaxFlops = 6e9;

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

/// Two calls, on tensors of their own.
class Apart final : public Workload {
 public:
  Apart(const Side& first, const Side& second)
      : first_(first.shape, first.make), second_(second.shape, second.make) {}

  void run() override {
    first_.workload->run();
    second_.workload->run();
  }

 private:
  Contender first_;
  Contender second_;
};

/// One long sequence among many short ones, against a call for each kind.
void register_long_and_short(bool training, int threads) {
  constexpr int kLong = 5000, kShort = 10, kSequences = 256, kSize = 256;
  Shape together = lstm_shape(training, kLong, kSequences, kSize, kSize);
  together.name = training ? "train" : "infer";
  together.batch.layout = rnnkit::Layout::kPacked;
  together.batch.max_rows = kLong + (kSequences - 1) * kShort;
  Usage usage{threads};
  usage.lengths.assign(kSequences, kShort);
  usage.lengths[0] = kLong;
  const auto apart = [=](const Problem& /*problem*/, Results& /*results*/) {
    return std::make_unique<Apart>(
        Side{lstm_shape(training, kLong, 1, kSize, kSize), Usage{threads}},
        Side{lstm_shape(training, kShort, kSequences - 1, kSize, kSize), Usage{threads}});
  };
  register_alternation(
      {"ratio/long-and-short/" + label(together, threads), {together, usage}, {together, apart}});
}

/// A narrow stack on two threads, which run its layers as a wavefront, against one.
void register_wavefront(Index hidden_size) {
  constexpr Index kSteps = 1000;
  Shape shape = lstm_shape(false, kSteps, 1, hidden_size, hidden_size);
  shape.config.num_layers = 2;
  register_same_results("wavefront/H:" + std::to_string(hidden_size), {shape, Usage{2}},
                        {shape, Usage{1}});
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
      {{"bytes", buffer_bytes(checkpointed)}, {"bytes_without", buffer_bytes(shape)}}};
  alternation.tolerance = kIdentical;
  if (shape.name == kLongLstm) alternation.rounds = kRoundsIfSlow;
  register_alternation(alternation);
}

}  // namespace

void register_precisions(const std::vector<Shape>& shapes, const std::vector<int>& thread_counts) {
  using rnnkit::Precision;
  for (const Precision precision :
       {Precision::kFloat16, Precision::kBFloat16, Precision::kInt8, Precision::kInt16}) {
    for (const Shape& shape : shapes) {
      if (shape.training && precision != Precision::kInt16) continue;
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
  for (const Shape& shape : shapes) {
    if (flop_count(shape) > kMaxFlops) continue;
    register_same_results("oversubscribed/" + shape.name, {shape, Usage{4}}, {shape, Usage{2}});
  }
  for (const Shape& shape : shapes) {
    if (flop_count(shape) > kMaxFlops) continue;
    register_same_results("two-threads/" + shape.name, {shape, Usage{2}}, {shape, Usage{1}});
  }
  for (const Shape& shape : shapes) {
    if (shape.training && flop_count(shape) <= kMaxFlops) register_null_requests(shape);
  }
  for (const Shape& shape : shapes) {
    if (shape.name != "batch-lstm" && shape.name != "char-lstm") continue;
    for (const int threads : thread_counts) register_ragged(shape, threads);
  }
  for (const bool training : {false, true}) {
    for (const int threads : thread_counts) register_long_and_short(training, threads);
  }
  for (const Index size : {16, 64, 128}) register_wavefront(size);
}

}  // namespace bench
