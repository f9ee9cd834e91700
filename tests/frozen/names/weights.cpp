// The functions of 1.0 that find, change and convert parameters.
#include <cstddef>
#include <numeric>
#include <string>
#include <type_traits>
#include <vector>

#include <gtest/gtest.h>
#include <rnnkit/api.hpp>
#include <rnnkit/eigen.hpp>

namespace rnnkit::frozen {
namespace {

/// Each value is its own offset.
template <class T>
std::vector<T> numbered_weights(const Config& config) {
  std::vector<T> weights(param_count(config));
  std::iota(weights.begin(), weights.end(), T{0});
  return weights;
}

TEST(FrozenWeights, FlatLayout) {
  Config config{Cell::kLstm, 5, 3, 2, Direction::kBidirectional};
  config.projection_size = 2;
  config.peephole = true;
  EXPECT_EQ(param_count(config), 468U);
  EXPECT_EQ(param_count(Config{}), 0U);

  const auto place = [&](Param param, auto... gate) {
    const Block block = param_block(config, /*layer=*/1, /*direction=*/0, param, gate...);
    return std::vector<Index>{block.offset, block.rows, block.cols};
  };
  using Place = std::vector<Index>;
  EXPECT_EQ(place(Param::kInputWeight), (Place{180, 12, 4}));
  EXPECT_EQ(place(Param::kRecurrentWeight, Gate::kInput), (Place{228, 3, 2}));
  EXPECT_EQ(place(Param::kProjection, Gate::kAll), (Place{252, 2, 3}));
  EXPECT_EQ(place(Param::kInputBias, Gate::kForget), (Place{387, 3, 1}));
  EXPECT_EQ(place(Param::kRecurrentBias, Gate::kCandidate), (Place{402, 3, 1}));
  EXPECT_EQ(place(Param::kPeephole, Gate::kOutput), (Place{456, 3, 1}));
  EXPECT_EQ(place(Param::kInputBias, Gate::kReset), (Place{0, 0, 0}));

  std::vector<float> weights = numbered_weights<float>(config);
  const LayerParams<float> layer = layer_params(config, weights.data(), 1, 0);
  EXPECT_TRUE(*layer.w_ih == 180 && *layer.w_hh == 228 && *layer.w_hr == 252);
  EXPECT_TRUE(*layer.b_ih == 384 && *layer.b_hh == 396 && *layer.peephole == 450);
  EXPECT_EQ(layer_params<float>(config, weights.data(), 2, 0).w_ih, nullptr);
}

template <class T>
void expect_gate_access() {
  const Config config{Cell::kGru, 2, 1};
  std::vector<T> weights = numbered_weights<T>(config);
  std::vector<T> gate(2);
  ASSERT_TRUE(read_gate<T>(config, weights, 0, 0, Param::kInputWeight, Gate::kUpdate, gate).ok());
  EXPECT_EQ(gate, (std::vector<T>{2, 3}));
  ASSERT_TRUE(write_gate<T>(config, weights, 0, 0, Param::kInputWeight, Gate::kReset, gate).ok());
  EXPECT_TRUE(weights[0] == 2 && weights[1] == 3);
  EXPECT_FALSE(read_gate<T>(config, weights, 0, 0, Param::kInputWeight, Gate::kAll, gate).ok());

  param_map<T>(config, weights, 0, 0, Param::kInputBias, Gate::kUpdate).setOnes();
  EXPECT_TRUE(weights[9] == 9 && weights[10] == 1 && weights[11] == 11);
  const ParamMap<const T> view = param_map<const T>(config, weights, 0, 0, Param::kInputWeight);
  const ParamMatrix<T> copy = view;
  EXPECT_TRUE(copy.rows() == 3 && copy.cols() == 2 && copy(2, 0) == 4);
  EXPECT_EQ(Span<const T>(copy).count, 6U);
  static_assert(std::is_same_v<ParamMap<T>, Eigen::Map<ParamMatrix<T>>>);
}

TEST(FrozenWeights, Gates) {
  expect_gate_access<float>();
  expect_gate_access<double>();
}

/// An LSTM with I = H = 1 in another library's form. Ours is 0 to 15.
struct Foreign {
  Format format;
  std::vector<std::string> names;
  std::vector<int> values;
};

template <class T>
void expect_conversion(const Foreign& foreign) {
  const Config config{Cell::kLstm, 1, 1};
  ASSERT_TRUE(check_format(config, foreign.format).ok());
  ASSERT_EQ(format_tensor_count(config, foreign.format), foreign.names.size());

  std::vector<T> values(foreign.values.size());
  std::vector<Span<T>> tensors;
  std::size_t used = 0;
  for (std::size_t i = 0; i < foreign.names.size(); ++i) {
    const TensorInfo info = format_tensor(config, foreign.format, i);
    EXPECT_EQ(info.name, foreign.names[i]);
    tensors.emplace_back(values.data() + used, info.count);
    used += info.count;
  }
  ASSERT_EQ(used, values.size());
  std::vector<T> weights = numbered_weights<T>(config);
  ASSERT_TRUE(export_params<T>(config, foreign.format, weights, tensors).ok());
  EXPECT_EQ(values, std::vector<T>(foreign.values.begin(), foreign.values.end()));

  const std::vector<Span<const T>> sources(tensors.begin(), tensors.end());
  std::vector<T> imported(weights.size(), -1);
  ASSERT_TRUE(import_params<T>(config, foreign.format, sources, imported).ok());
  const bool has_one_bias = values.size() < weights.size();
  for (std::size_t i = 8; has_one_bias && i < 12; ++i) {
    weights[i] += weights[i + 4];
    weights[i + 4] = 0;
  }
  EXPECT_EQ(imported, weights);
}

TEST(FrozenWeights, Formats) {
  const std::vector<int> ours{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const std::vector<int> one_bias{0, 1, 2, 3, 4, 5, 6, 7, 20, 22, 24, 26};
  const std::vector<int> iofg{0, 3, 1, 2, 4, 7, 5, 6, 8, 11, 9, 10, 12, 15, 13, 14};
  const std::vector<int> ifog{0, 1, 3, 2, 4, 5, 7, 6, 8, 9, 11, 10, 12, 13, 15, 14};
  const std::vector<Foreign> formats{
      {Format::kPyTorch, {"weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"}, ours},
      {Format::kCudnn, {"weights"}, ours},
      {Format::kMxnet, {"weights"}, ours},
      {Format::kOnnx, {"W_l0", "R_l0", "B_l0"}, iofg},
      {Format::kKeras, {"kernel_l0", "recurrent_kernel_l0", "bias_l0"}, one_bias},
      {Format::kOneDnn, {"weights_layer_l0", "weights_iter_l0", "bias_l0"}, one_bias},
      {Format::kMiopen, {"weights"}, ifog}};
  for (const Foreign& foreign : formats) {
    SCOPED_TRACE(static_cast<int>(foreign.format));
    expect_conversion<float>(foreign);
    expect_conversion<double>(foreign);
  }
}

TEST(FrozenWeights, ShapesAndRefusalsOfFormats) {
  Config config{Cell::kLstm, 5, 3, 1, Direction::kBidirectional};
  const TensorInfo info = format_tensor(config, Format::kPyTorch, 4);
  EXPECT_STREQ(info.name, "weight_ih_l0_reverse");
  EXPECT_TRUE(info.rank == 2 && info.shape[0] == 12 && info.shape[1] == 5 && info.count == 60);
  EXPECT_EQ(format_tensor(config, Format::kPyTorch, 8).count, 0U);

  config.peephole = true;
  EXPECT_EQ(check_format(config, Format::kPyTorch).code(), Code::kUnsupported);
  EXPECT_EQ(format_tensor_count(config, Format::kPyTorch), 0U);
}

}  // namespace
}  // namespace rnnkit::frozen
