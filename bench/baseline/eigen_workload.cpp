#include "baseline/eigen_workload.hpp"

#include <Eigen/Core>

#include "baseline/cells.hpp"
#include "baseline/layer.hpp"

namespace bench {
namespace baseline {
namespace {

/// A stack of layers. Level 0 is x, and level l + 1 is the output of layer l.
template <class Cell>
class Stack final : public Workload {
 public:
  Stack(const Problem& problem, Results& results, int threads)
      : problem_(problem), results_(results), shape_(problem.shape), threads_(threads) {
    for (Index layer = 0; layer < shape_.config.num_layers; ++layer) {
      auto& directions = layers_.emplace_back();
      for (Index direction = 0; direction < shape_.directions(); ++direction) {
        directions.emplace_back(problem, results, layer, direction, threads);
      }
      if (layer > 0) {
        inner_.emplace_back(results.y.size());
        inner_grads_.emplace_back(problem.dy.size());
      }
    }
  }

  void run() override {
    Eigen::setNbThreads(threads_);
    for (std::size_t level = 0; level < layers_.size(); ++level) {
      auto& y = level + 1 == layers_.size() ? results_.y : inner_[level];
      for (auto& layer : layers_[level]) layer.forward(input(level), view<View>(y));
    }
    if (!shape_.training) return;
    for (std::size_t level = layers_.size(); level-- > 0;) {
      const auto& dy = level + 1 == layers_.size() ? problem_.dy : inner_grads_[level];
      View dx = view<View>(level == 0 ? results_.dx : inner_grads_[level - 1]);
      dx.setZero();
      for (auto& layer : layers_[level]) layer.backward(input(level), view<ConstView>(dy), dx);
    }
  }

 private:
  template <class Map, class Values>
  Map view(Values& values) const {
    return {values.data(), static_cast<Index>(values.size()) / shape_.rows(), shape_.rows()};
  }

  ConstView input(std::size_t level) const {
    return view<ConstView>(level == 0 ? problem_.x : inner_[level - 1]);
  }

  const Problem& problem_;
  Results& results_;
  const Shape& shape_;
  int threads_;
  std::vector<std::vector<Layer<Cell>>> layers_;  ///< [layer][direction]
  std::vector<std::vector<float>> inner_;         ///< The levels between x and y.
  std::vector<std::vector<float>> inner_grads_;
};

template <class Cell>
std::unique_ptr<Workload> make_stack(const Problem& problem, Results& results, int threads) {
  return std::make_unique<Stack<Cell>>(problem, results, threads);
}

}  // namespace
}  // namespace baseline

std::unique_ptr<Workload> make_eigen_workload(const Problem& problem, Results& results,
                                              int threads) {
  using baseline::make_stack;
  switch (problem.shape.config.cell) {
    case rnnkit::Cell::kLstm: return make_stack<baseline::Lstm>(problem, results, threads);
    case rnnkit::Cell::kGru: return make_stack<baseline::Gru>(problem, results, threads);
    case rnnkit::Cell::kRnnRelu:
      return make_stack<baseline::Vanilla<true>>(problem, results, threads);
    default: return make_stack<baseline::Vanilla<false>>(problem, results, threads);
  }
}

}  // namespace bench
