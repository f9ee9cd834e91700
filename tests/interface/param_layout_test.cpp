// The flat parameter layout, which is cuDNN's and MXNet's.
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

const Config kLstmStack{Cell::kLstm, 3, 5, 2, Direction::kBidirectional};

std::tuple<Index, Index, Index> fields(const Block& block) {
  return {block.offset, block.rows, block.cols};
}

bool empty(const Block& block) { return block.rows == 0 && block.cols == 0; }

void expect_blocks_tile_the_array(const Case& problem) {
  const Config& config = problem.config;
  for (const Tensor& tensor : problem.tensors()) {
    const auto layer_direction = static_cast<Index>(tensor.layer_direction);
    const Block block = param_block(config, layer_direction / problem.directions(),
                                    layer_direction % problem.directions(), tensor.param);
    EXPECT_EQ(fields(block), fields(tensor.block)) << problem;
  }
  EXPECT_EQ(param_count(config), problem.size(kParams)) << problem;
}

void expect_gate_order(Cell cell, const std::vector<Gate>& order) {
  const Config config{cell, 3, 5, 2};
  for (const Param param :
       {Param::kInputWeight, Param::kRecurrentWeight, Param::kInputBias, Param::kRecurrentBias}) {
    const Block tensor = param_block(config, 1, 0, param);
    Index offset = tensor.offset;
    for (const Gate gate : order) {
      EXPECT_EQ(fields(param_block(config, 1, 0, param, gate)),
                std::tuple(offset, config.hidden_size, tensor.cols));
      offset += config.hidden_size * tensor.cols;
    }
  }
}

TEST(ParamLayout, HoldsAllMatricesAndThenAllBiasesWithNoGap) {
  for (const Cell cell : kCells) {
    for (const Direction direction : kDirections) {
      for (const Index layers : {1, 3}) {
        const Case plain = make_case(cell, {1, 1, 3, 5, layers, direction});
        expect_blocks_tile_the_array(plain);
        for (const Case& problem : with_each_option(plain)) expect_blocks_tile_the_array(problem);
      }
    }
  }
}

TEST(ParamLayout, HasNoInputWeightsInTheFirstLayerWithSkipInput) {
  Case problem = make_case(Cell::kLstm, {1, 1, 5, 5, 2, Direction::kBidirectional});
  problem.config.skip_input = true;
  expect_blocks_tile_the_array(problem);
  EXPECT_EQ(param_block(problem.config, 0, 1, Param::kInputWeight).rows, 0);
  EXPECT_EQ(param_names(problem.config), (std::vector<std::string>{"w_hh", "b_ih", "b_hh"}));
}

TEST(ParamLayout, OrdersGatesAsPyTorchDoes) {
  expect_gate_order(Cell::kLstm, {Gate::kInput, Gate::kForget, Gate::kCandidate, Gate::kOutput});
  expect_gate_order(Cell::kGru, {Gate::kReset, Gate::kUpdate, Gate::kCandidate});
  expect_gate_order(Cell::kRnnRelu, {Gate::kCandidate});
}

TEST(ParamLayout, HasNoBlockForAGateThatTheCellLacks) {
  EXPECT_TRUE(empty(param_block(kLstmStack, 0, 0, Param::kInputWeight, Gate::kReset)));
  EXPECT_TRUE(empty(param_block({Cell::kGru, 3, 5}, 0, 0, Param::kInputBias, Gate::kForget)));
  EXPECT_TRUE(empty(param_block({Cell::kRnnTanh, 3, 5}, 0, 0, Param::kInputBias, Gate::kInput)));
}

TEST(ParamLayout, HasNothingOutsideTheModel) {
  std::vector<float> flat(param_count(kLstmStack));
  for (const auto& [layer, direction] : {std::pair{-1, 0}, {2, 0}, {0, -1}, {0, 2}}) {
    EXPECT_TRUE(empty(param_block(kLstmStack, layer, direction, Param::kInputWeight)));
    EXPECT_EQ(layer_params(kLstmStack, flat.data(), layer, direction).w_ih, nullptr);
  }
  EXPECT_TRUE(empty(param_block({Cell::kGru, 3, 5, 1, Direction::kReverse}, 0, 1, {})));
}

TEST(ParamLayout, IsEmptyForAnInvalidConfig) {
  const Config invalid{Cell::kLstm, 3, 0};
  double value = 0;
  EXPECT_EQ(param_count(invalid), 0U);
  EXPECT_TRUE(empty(param_block(invalid, 0, 0, Param::kInputWeight)));
  EXPECT_EQ(layer_params(invalid, &value, 0, 0).w_ih, nullptr);
}

}  // namespace
}  // namespace rnnkit::test
