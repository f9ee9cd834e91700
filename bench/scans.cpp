#include "scans.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <rnnkit/openmp.hpp>
#include <rnnkit/scans.hpp>

#include "alternate.hpp"
#include "baseline/negate.hpp"

namespace bench {
namespace {

using rnnkit::Correction;
using rnnkit::Decay;
using rnnkit::Pass;

/// Tensors that start on cache lines, as a framework's do.
class Tensors {
 public:
  float* draw(Index count, float low = -1, float high = 1) {
    auto& lines = all_.emplace_back(static_cast<std::size_t>(count / 16 + 1));
    for (Line& line : lines) {
      for (float& value : line.values) value = std::uniform_real_distribution(low, high)(engine_);
    }
    return lines.data()->values;
  }
  rnnkit::Grad<rnnkit::Strided<float>> grad(Index count) {
    return {draw(count), rnnkit::GradReq::kWrite};
  }

 private:
  struct alignas(64) Line {
    float values[16];
  };
  std::deque<std::vector<Line>> all_;
  std::minstd_rand engine_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

template <class Layer>
struct Arguments {
  rnnkit::ScanInputs<Layer, float> inputs;
  rnnkit::ScanGrads<Layer, float> grads;
  Index y_size;
  Index state_size;  ///< Of a sequence.
};

Arguments<rnnkit::SelectiveScan> draw(const rnnkit::SelectiveScan& layer, Index rows, Tensors& t) {
  const Index d = layer.channels, x = rows * d, b = rows * layer.states, a = d * layer.states;
  return {{t.draw(x), t.draw(x, -4, 0), t.draw(a, -16, -1), t.draw(b), t.draw(b), t.draw(d),
           t.draw(x), t.draw(d)},
          {t.grad(x), t.grad(x), t.grad(a), t.grad(b), t.grad(b), t.grad(d), t.grad(x), t.grad(d)},
          x,
          a};
}

Arguments<rnnkit::MatrixState> draw(const rnnkit::MatrixState& layer, Index rows, Tensors& t) {
  const Index h = rows * layer.heads, k = rows * layer.key_heads * layer.key_size,
              v = h * layer.value_size;
  return {{t.draw(k), t.draw(k), t.draw(v), t.draw(h, -0.2F, 0), t.draw(h, 0, 1)},
          {t.grad(k), t.grad(k), t.grad(v), t.grad(h), t.grad(h)},
          v,
          layer.heads * layer.key_size * layer.value_size};
}

Arguments<rnnkit::CausalConv> draw(const rnnkit::CausalConv& layer, Index rows, Tensors& t) {
  const Index d = layer.channels, x = rows * d;
  return {{t.draw(x), t.draw(d * layer.width), t.draw(d)},
          {t.grad(x), t.grad(d * layer.width), t.grad(d)},
          x,
          d * (layer.width - 1)};
}

class Function final : public Workload {
 public:
  explicit Function(std::function<void()> body) : body_(std::move(body)) {}
  void run() override { body_(); }

 private:
  std::function<void()> body_;
};

void require(const rnnkit::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class Layer>
void time_contest(benchmark::State& state, const Layer& layer, rnnkit::Batch batch,
                  const std::string& contest) {
  const bool is_step = contest.rfind("one-step", 0) == 0;
  if (is_step) batch.seq_length = 1;
  const Index rows = batch.seq_length * batch.batch_size;
  Tensors tensors;
  Arguments<Layer> args = draw(layer, rows, tensors);
  const Index state_size = batch.batch_size * args.state_size;
  float *const y = tensors.draw(args.y_size), *const dy = tensors.draw(args.y_size);
  float* const kept = is_step ? tensors.draw(state_size) : nullptr;
  float* const other = tensors.draw(state_size);
  args.inputs.state = kept;
  std::vector<std::byte> reserve(rnnkit::scan_reserve_bytes<float>(layer, batch));
  std::vector<std::byte> workspace(
      std::max(rnnkit::scan_workspace_bytes<float>(layer, batch, Pass::kInference),
               rnnkit::scan_workspace_bytes<float>(layer, batch, Pass::kBackward)));
  const auto run = [&](bool trains, int threads) {
    return Function([&, trains, runtime = rnnkit::Runtime{rnnkit::openmp(), threads}] {
      if (!trains)
        return require(rnnkit::scan_forward_inference<float>(layer, batch, args.inputs, {y, kept},
                                                             workspace, runtime));
      require(rnnkit::scan_forward_training<float>(layer, batch, args.inputs, {y}, reserve,
                                                   workspace, runtime));
      require(rnnkit::scan_backward<float>(layer, batch, args.inputs, {dy}, args.grads, reserve,
                                           workspace, runtime));
    });
  };
  const bool shares = contest.rfind("two-threads", 0) == 0,
             trains = contest.find("training") != std::string::npos;
  Function subject = run(trains, shares ? 2 : 1), reference = run(trains && shares, 1);
  if (contest == "one-step") reference = Function([&] { negate(kept, state_size); });
  if (contest == "one-step-copy")
    reference = Function([&] { std::copy_n(kept, state_size, other); });
  state.counters["us/token"] =
      alternate(state, subject, reference) * 1e6 / static_cast<double>(rows);
}

template <class Layer>
void add(const std::string& name, const Layer& layer, Index steps, Index sequences) {
  const rnnkit::Batch batch = {steps, sequences, rnnkit::Layout::kBatchMajor};
  const std::string prefix = "scan/" + name + "/";
  for (const std::string contest :
       {"training", "two-threads", "two-threads-training", "one-step", "one-step-copy"}) {
    benchmark::RegisterBenchmark((prefix + contest).c_str(), time_contest<Layer>, layer, batch,
                                 contest)
        ->Iterations(21)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
}

}  // namespace

void register_scans() {
  using rnnkit::MatrixState;
  add("mamba", rnnkit::SelectiveScan{1536, 16, 1, true}, 512, 1);
  add("mamba2", MatrixState{24, 128, 64, Decay::kPerHead, Correction::kNone, 1}, 512, 1);
  add("delta", MatrixState{16, 128, 128, Decay::kPerHead, Correction::kDelta, 16, 0.088, true}, 512,
      1);
  add("conv", rnnkit::CausalConv{6144, 4, true}, 512, 1);
  add("small-mamba", rnnkit::SelectiveScan{256, 16, 1, true}, 128, 8);
  add("small-mamba2", MatrixState{4, 64, 64, Decay::kPerHead, Correction::kNone, 1}, 128, 8);
  add("small-delta", MatrixState{4, 64, 64, Decay::kPerHead, Correction::kDelta, 4, 0.125, true},
      128, 8);
}

}  // namespace bench
