// Every target with a fused multiply-add gives the scans the same bits. These are hashes of them,
// recorded on AVX2, for data that comes from integers alone. Other targets are held to their sum.
#pragma once

#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <vector>

#include <rnnkit/scans.hpp>

namespace rnnkit::test::scans {

/// Hands out tensors that are large enough for any below, and hashes all that they then hold.
template <class T>
class HashedTensors {
 public:
  /// Uniform within an eighth of `middle`.
  T* draw(T middle = 0) {
    for (T& value : all_.emplace_back(30000)) {
      state_ = state_ * 1664525U + 1013904223U;
      value =
          middle + static_cast<T>(static_cast<std::int32_t>(state_ >> 16) - (1 << 15)) / (1 << 18);
    }
    return all_.back().data();
  }
  Grad<Strided<T>> grad() { return {draw(), GradReq::kWrite}; }

  /// Braces fix the order of the draws, which as arguments a compiler could take in any.
  template <class Layer>
  struct Tensors {
    ScanInputs<Layer, T> inputs;
    ScanGrads<Layer, T> grads;
  };

  template <class Layer>
  void train(const Layer& layer, const Tensors<Layer>& tensors, const Runtime& runtime) {
    const auto& [inputs, grads] = tensors;
    static constexpr std::int32_t kLengths[] = {70, 3};
    const Batch batch = {70, 2, Layout::kTimeMajor, kLengths};
    std::vector<std::byte> reserve(scan_reserve_bytes<T>(layer, batch));
    std::vector<std::byte> forward(scan_workspace_bytes<T>(layer, batch, Pass::kForwardTraining));
    std::vector<std::byte> backward(scan_workspace_bytes<T>(layer, batch, Pass::kBackward));
    is_ok_ &=
        scan_forward_training<T>(layer, batch, inputs, {draw(), draw()}, reserve, forward, runtime)
            .ok();
    is_ok_ &=
        scan_backward<T>(layer, batch, inputs, {draw(), draw()}, grads, reserve, backward, runtime)
            .ok();
  }

  std::uint64_t hash() const {
    std::uint64_t hash = 0xCBF29CE484222325;
    for (const std::vector<T>& values : all_) {
      const auto* const bytes = reinterpret_cast<const unsigned char*>(values.data());
      for (std::size_t index = 0; index < values.size() * sizeof(T); ++index)
        hash = (hash ^ bytes[index]) * 0x100000001B3;
    }
    return is_ok_ ? hash : 0;
  }

  double sum_of_squares() const {
    double sum = 0;
    for (const std::vector<T>& values : all_) {
      for (const double value : values) sum += value * value;
    }
    return sum;
  }

 private:
  std::deque<std::vector<T>> all_;
  std::uint32_t state_ = 1;
  bool is_ok_ = true;
};

/// It prints what differs.
template <class T>
bool gives_recorded_results(const Runtime& runtime, bool to_the_bit) {
  HashedTensors<T> t;
  t.train(
      SelectiveScan{150, 5, 1, true},
      {{t.draw(), t.draw(), t.draw(-1), t.draw(), t.draw(), t.draw(), t.draw(), t.draw(), t.draw()},
       {t.grad(), t.grad(), t.grad(), t.grad(), t.grad(), t.grad(), t.grad(), t.grad(), t.grad()}},
      runtime);
  t.train(CausalConv{150, 4, true},
          {{t.draw(), t.draw(), t.draw(), t.draw()}, {t.grad(), t.grad(), t.grad(), t.grad()}},
          runtime);
  t.train(MatrixState{2, 21, 70, Decay::kPerHead, Correction::kDelta, 1, 0.3, true},
          {{t.draw(), t.draw(), t.draw(), t.draw(-0.125), t.draw(1), {}, {}, t.draw()},
           {t.grad(), t.grad(), t.grad(), t.grad(), t.grad(), {}, {}, t.grad()}},
          runtime);
  t.train(MatrixState{2, 35, 9, Decay::kPerKey, Correction::kRankOne},
          {{t.draw(), t.draw(), t.draw(), t.draw(-0.125), {}, t.draw(), t.draw()},
           {t.grad(), t.grad(), t.grad(), t.grad(), {}, t.grad(), t.grad()}},
          runtime);
  constexpr std::uint64_t kHash = sizeof(T) == 4 ? 0xF22044443300A2E7 : 0x1A7C152B19D92CBF;
  const double sum = t.sum_of_squares(), error = sum - 70085.3186;
  if (error * error < 1e-4 && (!to_the_bit || t.hash() == kHash)) return true;
  std::fprintf(stderr, "the scans give %.4f and 0x%016" PRIX64 "\n", sum, t.hash());
  return false;
}

}  // namespace rnnkit::test::scans
