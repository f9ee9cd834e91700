// With 32-bit addresses, what fits is accepted and the rest is refused.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include <rnnkit/api.hpp>

namespace rnnkit {
namespace {

using Bytes = std::vector<std::byte>;
using Floats = std::vector<float>;

constexpr std::size_t kLargest = PTRDIFF_MAX;

void require(bool holds, const char* failure) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", failure);
  std::exit(EXIT_FAILURE);
}

void require(const Status& status) { require(status.ok(), status.message()); }

void require_overflow(const Status& status, const char* cause) {
  require(status.code() == Code::kOverflow && std::strstr(status.message(), cause), cause);
}

/// Every sequence is the same, so the last must end as the first does.
void check_training() {
  constexpr Index kSteps = 100, kSequences = 32, kUnits = 256;
  const Config config{Cell::kLstm, kUnits, kUnits, 2};
  const Batch batch{kSteps, kSequences};
  require(check<float>(config, batch, Pass::kBackward));
  Floats weights(param_count(config)), gradient(weights.size());
  require(init_params<float>(config, weights, 1));
  Floats x(kSteps * kSequences * kUnits, 1), y(x.size());
  Bytes reserve(reserve_bytes<float>(config, batch));
  require(forward_training<float>(
      config, batch, weights, {x}, {y}, reserve,
      Bytes(workspace_bytes<float>(config, batch, Pass::kForwardTraining))));
  require(backward<float>(config, batch, weights, x, {y}, {},
                          {gradient.data(), gradient.size(), GradReq::kWrite}, reserve,
                          Bytes(workspace_bytes<float>(config, batch, Pass::kBackward))));
  require(y.back() != 0 && y.back() == y[y.size() - 1 - (kSequences - 1) * kUnits], "y is wrong");
  require(std::isnormal(gradient[0]), "there is no gradient");
}

/// The reserve grows evenly with T, up to the last step that fits.
void check_largest_reserve() {
  const Config config{Cell::kLstm, 256, 256, 2};
  const std::size_t first = reserve_bytes<float>(config, {1, 32});
  const std::size_t step = reserve_bytes<float>(config, {2, 32}) - first;
  const std::size_t more = (kLargest - first) / step;
  Batch batch{static_cast<Index>(1 + more), 32};
  require(reserve_bytes<float>(config, batch) == first + more * step, "the reserve is not exact");
  ++batch.seq_length;
  require(check<float>(config, batch, Pass::kInference));
  for (; batch.seq_length <= kMaxSeqLength; batch.seq_length *= 2) {
    require(reserve_bytes<float>(config, batch) == 0, "a size has wrapped round");
    require_overflow(check<float>(config, batch, Pass::kForwardTraining), "reserve needs");
    require_overflow(forward_training<float>(config, batch, Floats(1), {}, {}, {}, {}),
                     "reserve needs");
  }
}

void check_largest_params() {
  Config config{Cell::kRnnTanh, 16384, 16384, 1, Direction::kForward, Bias::kNone};
  require(param_count(config) == 0, "2 GiB of parameters are counted");
  require_overflow(check<float>(config, {1, 1}, Pass::kInference), "parameters");
  --config.input_size;
  require(param_count(config) == std::size_t{16384} * (16384 + 16383),
          "parameters that fit are refused");
}

void check_tensors() {
  const Config config{Cell::kRnnTanh, 1, 1};
  const Floats weights(param_count(config));
  const auto run = [&](const Batch& batch, Sequence<const float> x) {
    return forward_inference<float>(config, batch, weights, {x}, {},
                                    Bytes(workspace_bytes<float>(config, batch, Pass::kInference)));
  };
  constexpr Index kFar = Index{1} << 26, kTooMany = Index{1} << 29;
  const Floats x(kFar + 1);
  require(run({2, 1}, {x.data(), kFar, 1}));
  require_overflow(run({2, 1}, {x.data(), kTooMany - 1, 1}), "x spans");
  require_overflow(run({kTooMany, 1}, x.data()), "x spans");
  require_overflow(run({2 * kTooMany, 1}, x), "x spans");  // Its bytes would wrap round to 0.
}

}  // namespace
}  // namespace rnnkit

int main() {
  rnnkit::require(sizeof(void*) == 4, "addresses do not have 32 bits");
  rnnkit::check_training();
  rnnkit::check_largest_reserve();
  rnnkit::check_largest_params();
  rnnkit::check_tensors();
}
