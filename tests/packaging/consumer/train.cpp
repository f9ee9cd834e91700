// A user's program. It trains an LSTM to repeat its input one step late, and fails unless it
// learns. One instruction set is enough to try a package, and compiles in half the time.
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#ifdef KERNELS_ELSEWHERE
#include <rnnkit/api.hpp>
#else
#include <rnnkit/rnnkit.hpp>
#endif

#ifdef _OPENMP
#include <rnnkit/openmp.hpp>
#endif

namespace {

using FloatLstm =
    rnnkit::KernelSet<rnnkit::Cell::kLstm, rnnkit::Precision::kFull, rnnkit::Isa::kPortable>;
using Values = std::vector<float>;

constexpr std::size_t kSteps = 6;
constexpr std::size_t kSequences = 4;
constexpr std::size_t kWidth = 8;
constexpr std::size_t kStepSize = kSequences * kWidth;
constexpr int kUpdates = 100;
constexpr float kLearningRate = 0.2F;
constexpr float kShareOfLossLeft = 0.25F;

void require(const rnnkit::Status& status) {
  if (status.ok()) return;
  std::puts(status.message());
  std::exit(EXIT_FAILURE);
}

Values random_values(std::size_t count) {
  std::mt19937 engine;
  Values values(count);
  for (float& value : values) value = std::uniform_real_distribution(-0.5F, 0.5F)(engine);
  return values;
}

/// Half the squared error. Its gradient goes to `dy`.
float loss(const Values& x, const Values& y, Values& dy) {
  float sum = 0;
  for (std::size_t index = kStepSize; index < y.size(); ++index) {
    dy[index] = y[index] - x[index - kStepSize];
    sum += dy[index] * dy[index] / 2;
  }
  return sum;
}

}  // namespace

int main() {
  using rnnkit::Pass;
  const rnnkit::Config config{rnnkit::Cell::kLstm, kWidth, kWidth};
  const rnnkit::Batch batch{kSteps, kSequences};
  rnnkit::Runtime runtime;
#ifdef _OPENMP
  runtime.executor = rnnkit::openmp();
#endif

  Values weights = random_values(rnnkit::param_count(config));
  const Values x = random_values(kSteps * kStepSize);
  Values y(x.size()), dy(x.size()), gradient(weights.size());
  std::vector<std::byte> reserve(rnnkit::reserve_bytes<float, FloatLstm>(config, batch));
  const auto workspace = [&](Pass pass) {
    return std::vector<std::byte>(rnnkit::workspace_bytes<float, FloatLstm>(config, batch, pass));
  };
  const auto evaluate = [&] {
    require(rnnkit::forward_inference<float, FloatLstm>(
        config, batch, weights, {x.data()}, {y.data()}, workspace(Pass::kInference), runtime));
    return loss(x, y, dy);
  };

  const float before = evaluate();
  for (int update = 0; update < kUpdates; ++update) {
    require(rnnkit::forward_training<float, FloatLstm>(config, batch, weights, {x.data()},
                                                       {y.data()}, reserve,
                                                       workspace(Pass::kForwardTraining), runtime));
    loss(x, y, dy);
    require(rnnkit::backward<float, FloatLstm>(
        config, batch, weights, x.data(), {dy.data()}, {},
        {gradient.data(), gradient.size(), rnnkit::GradReq::kWrite}, reserve,
        workspace(Pass::kBackward), runtime));
    for (std::size_t index = 0; index < weights.size(); ++index) {
      weights[index] -= kLearningRate * gradient[index];
    }
  }
  const float after = evaluate();
  std::printf("rnnkit %d.%d.%d (%d): the loss went from %g to %g\n", RNNKIT_VERSION_MAJOR,
              RNNKIT_VERSION_MINOR, RNNKIT_VERSION_PATCH, RNNKIT_VERSION, before, after);
  return after < kShareOfLossLeft * before ? EXIT_SUCCESS : EXIT_FAILURE;
}
