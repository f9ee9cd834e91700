// Every call and executor of 1.0, with and without its default arguments. The model is small enough
// to work by hand: h' = relu(2 x + h / 2 + 1 - 1/2), over two steps of one sequence.
#include <cstddef>
#include <vector>

#include <gtest/gtest.h>
#include <rnnkit/api.hpp>
#include <rnnkit/eigen_pool.hpp>
#include <rnnkit/openmp.hpp>

namespace rnnkit::frozen {
namespace {

class Serial final : public Executor {
 public:
  int concurrency() const noexcept override { return 2; }
  void run(int tasks, void (*task)(void*, int), void* arg) noexcept override {
    for (int index = 0; index < tasks; ++index) task(arg, index);
  }
};

template <class T>
struct ByHand {
  using Vector = std::vector<T>;
  using Memory = std::vector<std::byte>;

  Config config{Cell::kRnnRelu, 1, 1};
  Batch batch{2, 1};
  Vector weights{2, 0.5, 1, -0.5};
  Vector x{1, 2};
  T hx = 1;
  Vector dy{1, 1};

  Vector wanted_y{3, 6};
  Vector wanted_dx{3, 2};
  T wanted_dhx = 0.75;
  Vector wanted_dw{3.5, 4.5, 2.5, 2.5};

  Memory workspace(Pass pass) const {
    EXPECT_TRUE(check<T>(config, batch, pass).ok());
    return Memory(workspace_bytes<T>(config, batch, pass));
  }

  /// Each of these takes a Runtime, or nothing.
  template <class... Last>
  void infer(Last... runtime) const {
    Vector y(2);
    T hy = 0;
    Memory scratch = workspace(Pass::kInference);
    ASSERT_TRUE(forward_inference<T>(config, batch, weights, {x.data(), &hx}, {y.data(), &hy},
                                     scratch, runtime...)
                    .ok());
    EXPECT_EQ(y, wanted_y);
    EXPECT_EQ(hy, wanted_y[1]);
  }

  template <class... Last>
  void stream(Last... runtime) const {
    Memory packed(prepacked_bytes<T>(config));
    ASSERT_TRUE(prepack<T>(config, weights, packed).ok());
    const Batch one_step{1, 1};
    Memory scratch(workspace_bytes<T>(config, one_step, Pass::kPrepacked));
    Vector y(2);
    T h = hx;
    for (std::size_t t = 0; t < 2; ++t) {
      ASSERT_TRUE(forward_prepacked<T>(config, one_step, packed, {&x[t], &h}, {&y[t], &h}, scratch,
                                       runtime...)
                      .ok());
    }
    EXPECT_EQ(y, wanted_y);
  }

  template <class... Last>
  Memory filled_reserve(Last... runtime) const {
    Vector y(2);
    Memory reserve(reserve_bytes<T>(config, batch));
    Memory scratch = workspace(Pass::kForwardTraining);
    EXPECT_TRUE(forward_training<T>(config, batch, weights, {x.data(), &hx}, {y.data()}, reserve,
                                    scratch, runtime...)
                    .ok());
    EXPECT_EQ(y, wanted_y);
    return reserve;
  }

  template <class... Last>
  void train(Last... runtime) const {
    const Memory reserve = filled_reserve(runtime...);
    Memory scratch = workspace(Pass::kBackward);
    Vector dx(2, 9);
    T dhx = 10;
    Vector dw(4);
    ASSERT_TRUE(backward<T>(config, batch, weights, x.data(), {dy.data()},
                            {{dx.data(), GradReq::kWrite}, {&dhx, GradReq::kAddTo}},
                            {dw.data(), dw.size(), GradReq::kAddTo}, reserve, scratch, runtime...)
                    .ok());
    EXPECT_EQ(dx, wanted_dx);
    EXPECT_EQ(dhx, 10 + wanted_dhx);
    EXPECT_EQ(dw, wanted_dw);
  }

  /// With separate tensors, of which b_hh is frozen.
  template <class... Last>
  void train_in_halves(Last... runtime) const {
    const Memory reserve = filled_reserve(runtime...);
    const LayerParams<const T> layer = layer_params(config, weights.data(), 0, 0);
    Memory deltas(deltas_bytes<T>(config, batch));
    Memory scratch = workspace(Pass::kBackwardData);
    Vector dx(2);
    ASSERT_TRUE(backward_data<T>(config, batch, {&layer, 1}, x.data(), {dy.data()},
                                 {{dx.data(), GradReq::kWrite}}, reserve, deltas, scratch,
                                 runtime...)
                    .ok());
    EXPECT_EQ(dx, wanted_dx);

    Vector dw(4, 9);
    const LayerGrads<T> grads{{&dw[0], GradReq::kWrite},
                              {&dw[1], GradReq::kWrite},
                              {&dw[2], GradReq::kAddTo},
                              {&dw[3], GradReq::kNull}};
    scratch = workspace(Pass::kBackwardWeights);
    ASSERT_TRUE(backward_weights<T>(config, batch, x.data(), {&grads, 1}, reserve, deltas, scratch,
                                    runtime...)
                    .ok());
    EXPECT_EQ(dw, (Vector{wanted_dw[0], wanted_dw[1], 9 + wanted_dw[2], 9}));
  }

  template <class... Last>
  void make_every_call(Last... runtime) const {
    infer(runtime...);
    stream(runtime...);
    train(runtime...);
    train_in_halves(runtime...);
  }
};

TEST(FrozenCalls, WithoutARuntime) {
  ByHand<float>().make_every_call();
  ByHand<double>().make_every_call();
}

TEST(FrozenCalls, OnEachExecutor) {
  Serial serial;
  Eigen::ThreadPool pool(2);
  EigenPool eigen(pool);
  EXPECT_EQ(eigen.concurrency(), 2);
  for (Executor* const executor : std::vector<Executor*>{&serial, &eigen, openmp()}) {
    EXPECT_GE(executor->concurrency(), 1);
    std::vector<int> runs(2);
    executor->run(
        2, [](void* arg, int index) { ++static_cast<int*>(arg)[index]; }, runs.data());
    EXPECT_EQ(runs, (std::vector<int>{1, 1}));

    const Runtime runtime{executor, /*max_threads=*/2, best_isa(), /*grain=*/1};
    ByHand<float>().make_every_call(runtime);
    ByHand<double>().make_every_call(runtime);
  }
}

TEST(FrozenCalls, InEachPrecision) {
  const ByHand<float> model;
  for (const Precision precision :
       {Precision::kFull, Precision::kFloat16, Precision::kBFloat16, Precision::kInt8}) {
    std::vector<std::byte> packed(prepacked_bytes<float>(model.config, precision));
    ASSERT_TRUE(prepack<float>(model.config, model.weights, packed, precision).ok());
    float hy = 0;
    ASSERT_TRUE(forward_prepacked<float>(model.config, model.batch, packed,
                                         {model.x.data(), &model.hx}, {nullptr, &hy},
                                         model.workspace(Pass::kPrepacked))
                    .ok());
    EXPECT_NEAR(hy, 6, precision == Precision::kInt8 ? 6 * 0.025 : 0) << name(precision);
  }
}

TEST(FrozenCalls, WithStrides) {
  const ByHand<float> model;
  const float backwards[] = {2, 1};
  std::vector<float> y(3, 9);
  ASSERT_TRUE(forward_inference<float>(model.config, model.batch, model.weights,
                                       {{backwards + 1, -1, 0}, {&model.hx, 0, 0}},
                                       {{y.data(), /*step=*/2, /*batch=*/1, /*direction=*/1}},
                                       model.workspace(Pass::kInference))
                  .ok());
  EXPECT_EQ(y, (std::vector<float>{3, 9, 6}));
}

TEST(FrozenCalls, RefuseWithEachCode) {
  const ByHand<float> model;
  const auto code_for = [&](const Config& config) {
    const Status status = check<float>(config, model.batch, Pass::kInference);
    EXPECT_STRNE(status.message(), "");
    EXPECT_EQ(workspace_bytes<float>(config, model.batch, Pass::kInference), 0U);
    return status.code();
  };
  EXPECT_EQ(code_for({Cell::kLstm, 1, 0}), Code::kInvalidArgument);
  EXPECT_EQ(code_for({Cell::kLstm, kMaxFeatures + 1, 1}), Code::kOverflow);
  EXPECT_EQ(code_for({Cell::kLstm, 1, 1, kMaxLayers + 1}), Code::kOverflow);
  Config misplaced{Cell::kLstm, 1, 1};
  misplaced.gru_reset_before = true;
  EXPECT_EQ(code_for(misplaced), Code::kUnsupported);

  std::vector<std::byte> packed(prepacked_bytes<float>(model.config));
  EXPECT_EQ(prepack<float>(model.config, model.weights, {packed.data(), 1}).code(),
            Code::kBufferTooSmall);
  float hy = 9;
  EXPECT_EQ(forward_prepacked<float>(model.config, model.batch, packed, {model.x.data()},
                                     {nullptr, &hy}, model.workspace(Pass::kPrepacked))
                .code(),
            Code::kMismatch);
  EXPECT_EQ(hy, 9);
}

}  // namespace
}  // namespace rnnkit::frozen
