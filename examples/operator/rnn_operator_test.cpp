#include "rnn_operator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>

namespace host {
namespace {

using Op = RnnOperator;
using rnnkit::Gate;
using rnnkit::Param;

const rnnkit::Config kConfig{rnnkit::Cell::kLstm, 3, 4, 2, rnnkit::Direction::kBidirectional};
constexpr Op::Requests kWriteAll{Request::kWriteTo, Request::kWriteTo, Request::kWriteTo,
                                 Request::kWriteTo};

struct CountingPool : Eigen::ThreadPool {
  using Eigen::ThreadPool::ThreadPool;

  void Schedule(std::function<void()> job) override {
    ++jobs;
    Eigen::ThreadPool::Schedule(std::move(job));
  }

  std::atomic<int> jobs{0};
};

/// Random inputs, after a forward and a backward pass.
struct Trained {
  explicit Trained(const rnnkit::Config& config, int threads = 1)
      : pool(threads), op(config, pool) {
    const auto shapes = op.input_shapes({5, 2});
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) inputs[slot] = Tensor(shapes[slot]);
    for (Tensor& input : inputs) randomise(input);
    output_grads = op.forward(inputs, true);
    for (Tensor& grad : output_grads) randomise(grad);
    grads = inputs;
    op.backward(inputs, output_grads, kWriteAll, grads);
  }

  void randomise(Tensor& tensor) {
    for (float& value : tensor.values) value = std::uniform_real_distribution(-0.5F, 0.5F)(random);
  }

  /// The function whose gradient `grads` is.
  double loss() {
    const Op::Outputs outputs = op.forward(inputs, false);
    double sum = 0;
    for (std::size_t slot = 0; slot < outputs.size(); ++slot) {
      const auto& values = outputs[slot].values;
      sum = std::inner_product(values.begin(), values.end(), output_grads[slot].values.data(), sum);
    }
    return sum;
  }

  std::mt19937 random;
  CountingPool pool;
  Op op;
  Op::Inputs inputs, grads;
  Op::Outputs output_grads;
};

TEST(Backward, MatchesCentralDifferences) {
  constexpr float kStep = 0.02F;
  for (const rnnkit::Config& config : {kConfig, rnnkit::Config{rnnkit::Cell::kGru, 3, 4}}) {
    Trained trained(config);
    for (std::size_t slot = 0; slot < trained.inputs.size(); ++slot) {
      const float* grad = trained.grads[slot].values.data();
      for (float& input : trained.inputs[slot].values) {
        const auto slope = [&, value = input](float step) {
          input = value + step;
          const double above = trained.loss();
          input = value - step;
          const double below = trained.loss();
          input = value;
          return (above - below) / (2 * step);
        };
        // Richardson's extrapolation, since float needs a long step.
        ASSERT_NEAR(*grad++, (4 * slope(kStep) - slope(2 * kStep)) / 3, 1e-4) << "input " << slot;
      }
    }
  }
}

TEST(Backward, FollowsEachInputsRequest) {
  Trained trained(kConfig);
  Op::Inputs grads = trained.inputs;
  grads[Op::kCellState] = {};
  trained.op.backward(trained.inputs, trained.output_grads,
                      {Request::kNull, Request::kWriteTo, Request::kNull, Request::kAddTo}, grads);
  EXPECT_EQ(grads[Op::kData].values, trained.inputs[Op::kData].values);
  EXPECT_EQ(grads[Op::kState].values, trained.grads[Op::kState].values);
  const auto& sums = grads[Op::kParameters].values;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const float before = trained.inputs[Op::kParameters].values[i];
    ASSERT_NEAR(sums[i], before + trained.grads[Op::kParameters].values[i], 1e-6);
  }
}

TEST(Gates, SetChangesOnlyItsGate) {
  Eigen::ThreadPool pool(1);
  const Op op(kConfig, pool);
  Tensor parameters(op.input_shapes({1, 1})[Op::kParameters]);
  const GateId forget{1, 1, Param::kRecurrentBias, Gate::kForget};
  Tensor bias = op.get_gate(parameters, forget);
  bias.values = {1, 2, 3, 4};
  op.set_gate(parameters, forget, bias);
  EXPECT_EQ(op.get_gate(parameters, forget).values, bias.values);

  // That bias ends the array, and the candidate and output gates follow the forget gate.
  std::vector<float> expected(parameters.values.size());
  std::copy(bias.values.begin(), bias.values.end(), expected.end() - 3 * kConfig.hidden_size);
  EXPECT_EQ(parameters.values, expected);
  EXPECT_THROW(op.get_gate(parameters, {0, 0, Param::kInputBias, Gate::kReset}),
               std::invalid_argument);
}

TEST(Errors, RefusesWrongShapesAndABackwardWithoutForward) {
  Trained trained(kConfig);
  EXPECT_THROW(Op(kConfig, trained.pool).backward(trained.inputs, {}, kWriteAll, trained.grads),
               std::invalid_argument);
  trained.inputs[Op::kState] = Tensor({1, 2, 4});
  EXPECT_THROW(trained.op.forward(trained.inputs, false), std::invalid_argument);
}

TEST(Pool, TakesPartAndChangesNoBit) {
  const rnnkit::Config worth_splitting{rnnkit::Cell::kLstm, 256, 256};
  const Trained alone(worth_splitting), pooled(worth_splitting, 2);
  EXPECT_GT(pooled.pool.jobs, 0);
  for (std::size_t slot = 0; slot < alone.grads.size(); ++slot) {
    EXPECT_EQ(pooled.grads[slot].values, alone.grads[slot].values);
  }
}

}  // namespace
}  // namespace host
