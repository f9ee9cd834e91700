// Finding a model and its config from a file's tensors and metadata.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "model_file.hpp"

namespace rnnkit {
namespace {

using testing::ElementsAre;

Shapes joined(Shapes first, Shapes second) {
  first.merge(second);
  return first;
}

// This file does not include cell.hpp.
TEST_F(ModelFile, ACustomCellNeedsTheOtherCall) {
  write(contents(RNNKIT_FILE_FIXTURES "/custom_version1.safetensors"));
  expect_refusal("call the load_model that takes a CustomCell");
}

TEST_F(ModelFile, ShapesGiveTheConfig) {
  for (const Config& config :
       std::vector<Config>{gru,
                           {Cell::kGru, 5, 1, 12, Direction::kBidirectional, Bias::kNone},
                           {Cell::kLstm, 3, 3, 2},
                           {Cell::kLstm, 2, 4, 2, Direction::kBidirectional, Bias::kBoth, 3}}) {
    write_state_dict(torch_shapes(config), {{"format", "pt"}});
    expect_config(config);
  }
}

TEST_F(ModelFile, CellsLoadIntoTheFlatLayout) {
  write_state_dict(
      {{"c.bias_hh", {1}}, {"c.bias_ih", {1}}, {"c.weight_hh", {1, 1}}, {"c.weight_ih", {1, 2}}});
  Config config;
  std::vector<double> flat;
  ASSERT_THAT(load_model(path, config, flat, {"c", Cell::kRnnRelu}), Succeeds());
  EXPECT_EQ(members(config), members({Cell::kRnnRelu, 2, 1}));
  EXPECT_THAT(flat, ElementsAre(3, 4, 2, 1, 0));
}

TEST_F(ModelFile, TheCellIsNeverGuessed) {
  write_state_dict(torch_shapes({Cell::kRnnTanh, 2, 3}));
  expect_refusal("tanh or ReLU");
  expect_config({Cell::kRnnTanh, 2, 3}, {"", Cell::kRnnTanh});
  write_state_dict(torch_shapes(gru));
  expect_refusal("cell is gru, not lstm", {"", Cell::kLstm});
}

TEST_F(ModelFile, APrefixChoosesTheModule) {
  const Config lstm{Cell::kLstm, 1, 2};
  const Shapes others{{"weight_ih_net.weight", {2}}, {"bias_ihs", {0}}, {"module.fc.bias", {2}}};
  write_state_dict(joined(torch_shapes(gru, "_orig_mod.module.rnn."), others));
  for (const char* prefix : {"", "rnn", "rnn.", "_orig_mod.module.rnn"})
    expect_config(gru, {prefix});
  expect_refusal("no recurrent module 'rn', only '_orig_mod.module.rnn.'", {"rn"});
  FileTensor<float> bias;
  EXPECT_THAT(load_tensor(path, "fc.bias", bias), Succeeds());
  EXPECT_STREQ(load_tensor(path, "steps", bias).message(),
               "steps is I64, not F64, F32, F16 or BF16");

  write_state_dict(joined(torch_shapes(gru), torch_shapes(lstm, "décodeur.")));
  expect_refusal("2 recurrent modules; set prefix to one of '.', 'décodeur.'");
  expect_config(gru, {".", Cell::kUnset, /*ignore_extra_tensors=*/true});
  expect_config(lstm, {"décodeur"});
  write_state_dict(others);
  expect_refusal("no recurrent module");
}

TEST_F(ModelFile, AModuleWithFloatTensorsOfItsOwnIsNotTakenForAPlainCell) {
  const LoadOptions ignoring{"", Cell::kUnset, /*ignore_extra_tensors=*/true};
  for (const std::string prefix : {"", "cell.", "_orig_mod.encoder.0."}) {
    const Shapes plain{{prefix + "weight_ih", {9, 2}}, {prefix + "weight_hh", {9, 3}}};
    const Config without_bias{Cell::kGru, 2, 3, 1, Direction::kForward, Bias::kNone};
    write_state_dict(joined(plain, {{prefix + "bias", {9}}}));
    expect_refusal("the module is no plain gru; ignore_extra_tensors loads it without bias");
    expect_config(without_bias, ignoring);
    write_state_dict(
        joined(torch_shapes(gru, prefix), {{prefix + "h0", {3}}, {prefix + "norm.weight", {3}}}));
    expect_refusal("without h0, norm.weight");
    expect_config(gru, ignoring);
  }
  // Neither another module's tensors count, nor the integer that each of these files has.
  write_state_dict(joined(torch_shapes(gru, "rnn."), {{"rnn_norm.weight", {3}}, {"h0", {3}}}));
  expect_config(gru);
  write_state_dict(torch_shapes(gru));
  expect_config(gru);
}

TEST_F(ModelFile, AFileFromSaveModelMayHaveTensorsOfAnyName) {
  for (const std::string prefix : {"", "rnn."}) {
    ASSERT_THAT(save_gru(path, {prefix, {{prefix + "bias", {{1}, {1}}}}}), Succeeds());
    expect_config(gru);
  }
}

TEST_F(ModelFile, BrokenModulesAreRefusedByTensor) {
  const Shapes whole = torch_shapes({Cell::kGru, 2, 3, 3, Direction::kBidirectional});
  for (const auto& [name, shape] : whole) {
    Shapes shapes = whole;
    shapes[name].push_back(1);
    write_state_dict(shapes);
    expect_refusal(name + " is [");
    shapes.erase(name);
    write_state_dict(shapes);
    expect_refusal("no tensor " + name);
  }
  for (const std::string name : {"weight_hh_l0_g", "parametrizations.weight_hh_l0.original0"}) {
    write_state_dict(joined(torch_shapes(gru, "rnn."), {{"rnn." + name, {1}}}));
    expect_refusal("rnn." + name + " is not a plain weight");
  }
  for (const auto& [name, cause] : {std::pair{"weight_ih_l2", "no tensor weight_ih_l1"},
                                    {"weight_ih_l4000000000", "num_layers is 4000000001"},
                                    {"weight_peephole_l0", "no place for weight_peephole_l0"}}) {
    write_state_dict(joined(torch_shapes(gru), {{name, {1}}}));
    expect_refusal(cause);
  }
  write_state_dict({{"weight_ih", {8, 1}}, {"weight_hh", {8, 1}}});
  expect_refusal("weight_hh is [8,1], which fits no cell");
}

TEST_F(ModelFile, BadMetadataIsRefusedByKey) {
  for (const auto& [key, value, cause] :
       {std::tuple{"version", "2", "format version 2, but this rnnkit reads version 1"},
        {"cell", "mgu", "rnnkit.cell has the unknown value 'mgu'"},
        {"gate_clip", "1,5", "rnnkit.gate_clip has the unknown value '1,5'"},
        {"colour", "red", "unknown key rnnkit.colour"},
        {"prefix", "rnn.", "no such module"},
        {"peephole", "true", "applies only to the LSTM"},
        {"hidden_size", "1000000", "weight_ih_l0 is [9,2], but the model needs [3000000,2]"}}) {
    nlohmann::json metadata{{"rnnkit.version", "1"},
                            {"rnnkit.cell", "gru"},
                            {"rnnkit.input_size", "2"},
                            {"rnnkit.hidden_size", "3"}};
    metadata[std::string("rnnkit.") + key] = value;
    write_state_dict(torch_shapes(gru), metadata);
    expect_refusal(cause);
  }
}

}  // namespace
}  // namespace rnnkit
