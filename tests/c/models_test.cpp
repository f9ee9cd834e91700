// Configs, parameters and model files through the C interface.
#include <cerrno>
#include <cmath>

#include "c/support.hpp"

namespace rnnkit::test {
namespace {

class Models : public CInterface {
 protected:
  void SetUp() override {
    ASSERT_TRUE(ok(rnnkit_config_create(RNNKIT_FLOAT, "lstm", 3, 5, &config, &error)));
  }
  void TearDown() override { rnnkit_config_free(config); }

  rnnkit_config* config = nullptr;
  rnnkit_shapes shapes = sized<rnnkit_shapes>();
  rnnkit_model* model = nullptr;
  const TemporaryFile file{};
};

TEST_F(Models, ThatAreBuiltInCAreTheSameInCpp) {
  ASSERT_TRUE(ok(rnnkit_config_set_int(config, "num_layers", 2, &error)));
  ASSERT_TRUE(ok(rnnkit_config_set_int(config, "projection_size", 4, &error)));
  ASSERT_TRUE(ok(rnnkit_config_set_int(config, "peephole", 1, &error)));
  ASSERT_TRUE(ok(rnnkit_config_set_double(config, "gate_clip", 2.5, &error)));
  ASSERT_TRUE(ok(rnnkit_config_set_string(config, "direction", "bidirectional", &error)));
  ASSERT_TRUE(ok(rnnkit_config_set_activation(config, 1, 2, "hard_sigmoid", NAN, 0.25, &error)));
  ASSERT_TRUE(ok(rnnkit_get_shapes(config, &shapes, &error)));
  EXPECT_EQ(std::tie(shapes.input_width, shapes.output_width, shapes.state_rows),
            std::tuple(3, 8, 4));
  EXPECT_THAT(shapes.state_widths, testing::ElementsAre(4, 5, 0, 0, 0, 0, 0, 0));
  std::vector<float> params(static_cast<std::size_t>(shapes.param_count)), loaded;
  ASSERT_TRUE(ok(rnnkit_init_params(config, out(params), 7, &error)));
  ASSERT_TRUE(ok(rnnkit_save_model(file.name.c_str(), "rnn", config, in(params), &error)));

  Config cpp;
  ASSERT_TRUE(load_model(file.path, cpp, loaded, {"rnn"}).ok());
  EXPECT_EQ(std::tie(cpp.num_layers, cpp.peephole, cpp.gate_clip), std::tuple(2, true, 2.5));
  const Activation& h = cpp.activations[1][2];
  EXPECT_EQ(std::tie(h.kind, h.beta), std::tuple(ActivationKind::kHardSigmoid, 0.25));
  EXPECT_EQ(loaded, params);
  ASSERT_TRUE(init_params<float>(cpp, loaded, 7).ok());
  EXPECT_EQ(loaded, params);

  rnnkit_block block;
  ASSERT_TRUE(ok(rnnkit_find_param(config, 1, 1, "w_hr", &block, &error)));
  EXPECT_EQ(std::tie(block.offset, block.rows, block.columns),
            std::tuple(param_block(cpp, 1, 1, Param::kProjection).offset, 4, 5));
  Index count = 0;
  std::vector<double> tensor(20);
  const char* const name = "rnn.weight_hr_l1_reverse";
  ASSERT_TRUE(ok(rnnkit_load_tensor(file.name.c_str(), name, RNNKIT_DOUBLE, {}, &count, &error)));
  EXPECT_EQ(count, 20);
  ASSERT_TRUE(
      ok(rnnkit_load_tensor(file.name.c_str(), name, RNNKIT_DOUBLE, out(tensor), &count, &error)));
  EXPECT_TRUE(std::equal(tensor.begin(), tensor.end(), params.begin() + block.offset));
  tensor.pop_back();
  EXPECT_TRUE(refused(
      rnnkit_load_tensor(file.name.c_str(), name, RNNKIT_DOUBLE, out(tensor), &count, &error),
      "values has 152 bytes, but needs 160"));

  rnnkit_load_options options = {sizeof options, "other", nullptr, 0};
  EXPECT_TRUE(refused(rnnkit_model_load(file.name.c_str(), RNNKIT_FLOAT, &options, &model, &error),
                      "other"));
  options = {sizeof options, "rnn", "gru", 0};
  EXPECT_TRUE(refused(rnnkit_model_load(file.name.c_str(), RNNKIT_FLOAT, &options, &model, &error),
                      "is lstm, not gru"));
  EXPECT_EQ(model, nullptr);
}

TEST_F(Models, GiveTheirFieldsAndCopiesHaveTheirOwn) {
  rnnkit_config* copy = nullptr;
  ASSERT_TRUE(ok(rnnkit_config_set_string(config, "precision", "int8", &error)));
  ASSERT_TRUE(ok(rnnkit_config_copy(config, &copy, &error)));
  ASSERT_TRUE(ok(rnnkit_config_set_int(config, "hidden_size", 9, &error)));
  Index units = 0;
  double clip = 0;
  const char* precision = nullptr;
  ASSERT_TRUE(ok(rnnkit_config_get_int(copy, "hidden_size", &units, &error)));
  ASSERT_TRUE(ok(rnnkit_config_get_double(copy, "cell_clip_min", &clip, &error)));
  ASSERT_TRUE(ok(rnnkit_config_get_string(copy, "precision", &precision, &error)));
  rnnkit_config_free(copy);
  EXPECT_EQ(units, 5);
  EXPECT_EQ(clip, Config{}.cell_clip_min);
  EXPECT_STREQ(precision, "int8");
  EXPECT_EQ(rnnkit_version(), RNNKIT_VERSION);
  EXPECT_STREQ(rnnkit_best_isa(), name(best_isa()));
}

TEST_F(Models, KeepACustomCellThroughSavingAgain) {
  Config cpp{Cell::kCustom, 3, 4};
  ASSERT_TRUE(CustomCell::define(cpp, cells::variational_dropout_lstm).ok());
  const std::vector<double> params = noise<double>(static_cast<Index>(param_count(cpp)), 1);
  const ModelHandle loaded = to_c(cpp, params);
  const rnnkit_config* const custom = rnnkit_model_config(loaded.get());
  ASSERT_TRUE(ok(rnnkit_get_shapes(custom, &shapes, &error)));
  EXPECT_THAT(shapes.side_input_widths, testing::ElementsAre(4, 0, 0, 0, 0, 0, 0, 0));
  EXPECT_TRUE(shapes.side_input_is_per_sequence[0]);
  ASSERT_TRUE(ok(rnnkit_save_model(file.name.c_str(), nullptr, custom,
                                   rnnkit_model_params(loaded.get()), &error)));
  Config again;
  std::vector<double> flat;
  ASSERT_TRUE(load_model(file.path, again, CustomCell{}, flat).ok());
  EXPECT_EQ(flat, params);
  EXPECT_EQ(param_names(again), param_names(cpp));
}

TEST_F(Models, RefuseWhatMakesNoSense) {
  rnnkit_config* made = nullptr;
  EXPECT_TRUE(refused(rnnkit_config_create(0, "gru", 1, 1, &made, &error), "scalar is 0"));
  EXPECT_TRUE(refused(rnnkit_config_create(RNNKIT_FLOAT, "LSTM", 1, 1, &made, &error),
                      "cell is 'LSTM', not one of: rnn_relu rnn_tanh lstm gru"));
  EXPECT_TRUE(
      refused(rnnkit_config_create(RNNKIT_FLOAT, "gru", 1, 0, &made, &error), "hidden_size is 0"));
  EXPECT_EQ(made, nullptr);
  EXPECT_TRUE(refused(rnnkit_config_set_int(config, "layers", 2, &error), "no field 'layers'"));
  EXPECT_TRUE(refused(rnnkit_config_set_int(config, "bias", 0, &error), "bias is a string"));
  EXPECT_TRUE(refused(rnnkit_config_set_int(config, "peephole", 2, &error), "not 0 or 1"));
  EXPECT_TRUE(refused(rnnkit_config_set_double(config, "num_layers", 2, &error), "is an int"));
  EXPECT_TRUE(refused(rnnkit_config_set_activation(config, -1, 0, "relu", NAN, NAN, &error),
                      "no activation 0 of direction -1"));
  rnnkit_block block;
  EXPECT_TRUE(refused(rnnkit_find_param(config, 0, 1, "w_hh", &block, &error),
                      "no 'w_hh' in layer 0, direction 1"));

  ASSERT_TRUE(ok(rnnkit_config_set_int(config, "gru_reset_before", 1, &error)));
  EXPECT_TRUE(
      refused(rnnkit_get_shapes(config, &shapes, &error), "only to the GRU", RNNKIT_UNSUPPORTED));
  ASSERT_TRUE(ok(rnnkit_config_set_string(config, "cell", "gru", &error)));
  EXPECT_TRUE(ok(rnnkit_get_shapes(config, &shapes, &error)));

  EXPECT_TRUE(refused(rnnkit_model_load("missing", RNNKIT_FLOAT, nullptr, &model, &error),
                      "No such file", RNNKIT_IO));
  EXPECT_EQ(error.error_number, ENOENT);
  EXPECT_EQ(rnnkit_model_load("missing", RNNKIT_FLOAT, nullptr, &model, nullptr), RNNKIT_IO);
}

}  // namespace
}  // namespace rnnkit::test
