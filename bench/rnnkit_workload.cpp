#include "rnnkit_workload.hpp"

#include <algorithm>
#include <cstddef>
#include <list>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <rnnkit/openmp.hpp>

namespace bench {
namespace {

using rnnkit::Pass;

void require(const rnnkit::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
std::size_t scratch_bytes(const Shape& shape, Pass pass) {
  return rnnkit::workspace_bytes<T>(shape.config, shape.batch, pass);
}

template <class T>
std::size_t training_scratch_bytes(const Shape& shape) {
  return std::max(scratch_bytes<T>(shape, Pass::kForwardTraining),
                  scratch_bytes<T>(shape, Pass::kBackward));
}

/// Lends float tensors as T: the tensors themselves in float, and otherwise copies that it keeps.
template <class T>
class Tensors {
 public:
  const T* input(const std::vector<float>& values) {
    if constexpr (std::is_same_v<T, float>)
      return values.data();
    else
      return copies_.emplace_back(values.begin(), values.end()).data();
  }

  T* output(std::vector<float>& values) {
    if constexpr (std::is_same_v<T, float>)
      return values.data();
    else
      return outputs_.emplace_back(&values, copies_.emplace_back(values.size()).data()).second;
  }

  void copy_outputs_back() {
    for (auto [values, copy] : outputs_) {
      for (float& value : *values) value = static_cast<float>(*copy++);
    }
  }

 private:
  std::list<std::vector<T>> copies_;
  std::vector<std::pair<std::vector<float>*, T*>> outputs_;
};

template <class T>
class RnnkitWorkload final : public Workload {
 public:
  RnnkitWorkload(const Problem& problem, Results& results, const Usage& usage)
      : shape_(problem.shape),
        usage_(usage),
        runtime_{rnnkit::openmp(), usage.threads},
        params_(tensors_.input(problem.params), problem.params.size()),
        inputs_{tensors_.input(problem.x), tensors_.input(problem.hx), tensors_.input(problem.cx)},
        outputs_{tensors_.output(results.y), tensors_.output(results.hy),
                 tensors_.output(results.cy)},
        output_grads_{tensors_.input(problem.dy)},
        input_grads_{{tensors_.output(results.dx), usage.dx},
                     {tensors_.output(results.dhx), rnnkit::GradReq::kWrite},
                     {tensors_.output(results.dcx), rnnkit::GradReq::kWrite}},
        param_grads_(tensors_.output(results.dparams), results.dparams.size(), usage.dparams) {
    // The executor offers no more threads than OpenMP's setting.
    omp_set_num_threads(std::max(usage.threads, omp_get_max_threads()));
    if (!usage.lengths.empty()) shape_.batch.lengths = usage_.lengths.data();
    shape_.config.precision = usage.precision;

    if (shape_.training) {
      workspace_.resize(training_scratch_bytes<T>(shape_));
      reserve_.resize(rnnkit::reserve_bytes<T>(shape_.config, shape_.batch));
    } else if (usage.prepacked) {
      workspace_.resize(scratch_bytes<T>(shape_, Pass::kPrepacked));
      prepacked_.resize(rnnkit::prepacked_bytes<T>(shape_.config));
      require(rnnkit::prepack<T>(shape_.config, params_, prepacked_));
    } else {
      workspace_.resize(scratch_bytes<T>(shape_, Pass::kInference));
    }
  }

  void run() override {
    if (shape_.training) {
      train();
    } else {
      infer();
    }
  }

  void collect() override { tensors_.copy_outputs_back(); }

 private:
  void infer() {
    require(usage_.prepacked
                ? rnnkit::forward_prepacked<T>(shape_.config, shape_.batch, prepacked_, inputs_,
                                               outputs_, workspace_, runtime_)
                : rnnkit::forward_inference<T>(shape_.config, shape_.batch, params_, inputs_,
                                               outputs_, workspace_, runtime_));
  }

  void train() {
    require(rnnkit::forward_training<T>(shape_.config, shape_.batch, params_, inputs_, outputs_,
                                        reserve_, workspace_, runtime_));
    require(rnnkit::backward<T>(shape_.config, shape_.batch, params_, inputs_.x, output_grads_,
                                input_grads_, param_grads_, reserve_, workspace_, runtime_));
  }

  Shape shape_;
  Usage usage_;
  Tensors<T> tensors_;
  rnnkit::Runtime runtime_;
  rnnkit::Params<T> params_;
  rnnkit::Inputs<T> inputs_;
  rnnkit::Outputs<T> outputs_;
  rnnkit::OutputGrads<T> output_grads_;
  rnnkit::InputGrads<T> input_grads_;
  rnnkit::ParamGrads<T> param_grads_;
  std::vector<std::byte> workspace_;
  std::vector<std::byte> reserve_;
  std::vector<std::byte> prepacked_;
};

}  // namespace

std::unique_ptr<Workload> make_rnnkit_workload(const Problem& problem, Results& results,
                                               const Usage& usage) {
  if (usage.in_double) return std::make_unique<RnnkitWorkload<double>>(problem, results, usage);
  return std::make_unique<RnnkitWorkload<float>>(problem, results, usage);
}

double buffer_bytes(const Shape& shape) {
  if (!shape.training) return static_cast<double>(scratch_bytes<float>(shape, Pass::kPrepacked));
  return static_cast<double>(rnnkit::reserve_bytes<float>(shape.config, shape.batch) +
                             training_scratch_bytes<float>(shape));
}

}  // namespace bench
