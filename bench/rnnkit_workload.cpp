#include "rnnkit_workload.hpp"

#include <algorithm>
#include <cstddef>
#include <stdexcept>

namespace bench {
namespace {

using rnnkit::Pass;

void require(const rnnkit::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

class RnnkitWorkload final : public Workload {
 public:
  RnnkitWorkload(const Problem& problem, Results& results, rnnkit::Runtime runtime)
      : problem_(problem),
        results_(results),
        config_(problem.shape.config),
        batch_(problem.shape.batch),
        runtime_(runtime),
        inputs_{problem.x.data(), problem.hx.data(), problem.cx.data()},
        outputs_{results.y.data(), results.hy.data(), results.cy.data()} {
    const auto scratch = [&](Pass pass) {
      return rnnkit::workspace_bytes<float>(config_, batch_, pass);
    };
    if (problem.shape.training) {
      workspace_.resize(std::max(scratch(Pass::kForwardTraining), scratch(Pass::kBackward)));
      reserve_.resize(rnnkit::reserve_bytes<float>(config_, batch_));
    } else {
      workspace_.resize(scratch(Pass::kPrepacked));
      prepacked_.resize(rnnkit::prepacked_bytes<float>(config_));
      require(rnnkit::prepack<float>(config_, problem.params, prepacked_));
    }
  }

  void run() override { problem_.shape.training ? train() : infer(); }

 private:
  void infer() {
    require(rnnkit::forward_prepacked<float>(config_, batch_, prepacked_, inputs_, outputs_,
                                             workspace_, runtime_));
  }

  void train() {
    constexpr auto kWrite = rnnkit::GradReq::kWrite;
    const rnnkit::InputGrads<float> input_grads{
        {results_.dx.data(), kWrite}, {results_.dhx.data(), kWrite}, {results_.dcx.data(), kWrite}};
    const rnnkit::ParamGrads<float> param_grads(results_.dparams.data(), results_.dparams.size(),
                                                kWrite);
    require(rnnkit::forward_training<float>(config_, batch_, problem_.params, inputs_, outputs_,
                                            reserve_, workspace_, runtime_));
    require(rnnkit::backward<float>(config_, batch_, problem_.params, inputs_.x,
                                    {problem_.dy.data()}, input_grads, param_grads, reserve_,
                                    workspace_, runtime_));
  }

  const Problem& problem_;
  Results& results_;
  rnnkit::Config config_;
  rnnkit::Batch batch_;
  rnnkit::Runtime runtime_;
  rnnkit::Inputs<float> inputs_;
  rnnkit::Outputs<float> outputs_;
  std::vector<std::byte> workspace_;
  std::vector<std::byte> reserve_;
  std::vector<std::byte> prepacked_;
};

}  // namespace

std::unique_ptr<Workload> make_rnnkit_workload(const Problem& problem, Results& results,
                                               rnnkit::Runtime runtime) {
  return std::make_unique<RnnkitWorkload>(problem, results, runtime);
}

}  // namespace bench
