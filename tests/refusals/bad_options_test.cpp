// Bad options, batches, strides and separate tensors.
#include <string>

#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

void expect_activation_refused(Cell cell, int direction, int place, const Activation& activation,
                               Code code, const std::string& field) {
  Config config = make_case(cell, kShape).config;
  config.activations[direction][place] = activation;
  const std::string cause =
      "activations[" + std::to_string(direction) + "][" + std::to_string(place) + "]" + field;
  expect_config_refused(config, code, cause.c_str());
}

TEST(BadOptions, OneThatTheCellLacksIsRefused) {
  constexpr Code kLacks = Code::kUnsupported;
  for (const Cell cell : kCells) {
    if (cell != Cell::kGru) {
      expect_field_refused(&Config::gru_reset_before, true, kLacks, "gru_reset_before", cell);
    }
    expect_activation_refused(cell, 1, 0, {ActivationKind::kElu}, kLacks, "");
    if (cell == Cell::kLstm) continue;
    expect_field_refused(&Config::projection_size, Index{3}, kLacks, "projection_size", cell);
    expect_field_refused(&Config::peephole, true, kLacks, "peephole", cell);
    expect_field_refused(&Config::coupled_gates, true, kLacks, "coupled_gates", cell);
    expect_field_refused(&Config::cell_clip_min, -1.0, kLacks, "cell_clip_min", cell);
    expect_field_refused(&Config::cell_clip_max, 1.0, kLacks, "cell_clip_max", cell);
    expect_activation_refused(cell, 0, cell == Cell::kGru ? 2 : 1, {ActivationKind::kElu}, kLacks,
                              "");
  }
}

TEST(BadOptions, ABiasOrProjectionOutOfRangeIsRefused) {
  expect_field_refused(&Config::bias, static_cast<Bias>(3), kInvalid, "bias");
  expect_field_refused(&Config::projection_size, Index{-1}, kInvalid, "projection_size is -1");
  expect_field_refused(&Config::projection_size, kMaxFeatures + 1, Code::kOverflow,
                       "projection_size");
}

TEST(BadOptions, AClipThatLeavesNoValueIsRefused) {
  for (const double clip : {0.0, -1.0, -kInfinity, kNan}) {
    expect_field_refused(&Config::gate_clip, clip, kInvalid, "gate_clip");
  }
  for (const auto& [low, high] : {std::pair{1.0, -1.0},
                                  {kNan, 1.0},
                                  {-kInfinity, kNan},
                                  {kInfinity, kInfinity},
                                  {-kInfinity, -kInfinity}}) {
    Config config = make_case(Cell::kLstm, kShape).config;
    config.cell_clip_min = low;
    config.cell_clip_max = high;
    expect_config_refused(config, kInvalid, "cell_clip_min");
  }
}

TEST(BadOptions, AnActivationOfUnknownKindOrWithWrongArgumentsIsRefused) {
  const auto expect = [](const Activation& activation, const char* field) {
    expect_activation_refused(Cell::kLstm, 0, 1, activation, kInvalid, field);
  };
  expect({static_cast<ActivationKind>(12)}, ".kind");
  expect({static_cast<ActivationKind>(-1)}, ".kind");
  for (const ActivationKind kind : {ActivationKind::kAffine, ActivationKind::kScaledTanh}) {
    expect({kind}, ".alpha");
    expect({kind, 1}, ".beta");
  }
  expect({ActivationKind::kDefault, 1}, ".alpha");
  expect({ActivationKind::kSoftplus, 1}, ".alpha");
  expect({ActivationKind::kElu, 1, 1}, ".beta");
  expect({ActivationKind::kLeakyRelu, kInfinity}, ".alpha");
}

TEST(BadBatch, AnUnknownLayoutOrImpossibleLengthsAreRefused) {
  const auto expect = [](Layout layout, std::array<std::int32_t, 2> lengths, const char* cause) {
    expect_batch_refused({3, 2, layout, lengths.data()}, kInvalid, cause);
  };
  expect(static_cast<Layout>(3), {3, 3}, "layout");
  for (const Layout layout : kLayouts) {
    expect(layout, {4, 3}, "lengths[0] is 4");
    expect(layout, {3, -1}, "lengths[1] is -1");
  }
  expect(Layout::kPacked, {2, 3}, "sorted");
}

TEST(BadBatch, ADropoutRateOrOffsetOutOfRangeIsRefused) {
  const auto expect = [](const Dropout& dropout, const char* cause) {
    expect_batch_refused({3, 2, Layout::kTimeMajor, nullptr, nullptr, dropout}, kInvalid, cause);
  };
  for (const double rate : {-0.1, 1.1, kInfinity, kNan}) expect({rate, 1}, "dropout.rate");
  expect({0.5, 1, -1, 0}, "first_sequence");
  expect({0.5, 1, 0, -1}, "first_step");
}

TEST(BadBatch, ADropoutRateWithoutASeedIsRefusedInTraining) {
  const Spoil without_seed = [](Args& args) { args.batch.dropout.rate = 0.5; };
  expect_refused(with_a_reserve(), kInvalid, "dropout.seed is not set", without_seed);

  const Config config{Cell::kGru, 1, 1, 2};
  Batch batch{1, 1};
  batch.dropout.rate = 0.5;
  float factor = 0;
  expect_status(check<float>(config, batch, Pass::kBackward), kInvalid, "dropout.seed");
  expect_status(dropout_mask<float>(config, batch, 0, {&factor, 1}), kInvalid, "dropout.seed");
  EXPECT_TRUE(check<float>(config, batch, Pass::kInference).ok());
  EXPECT_GT(reserve_bytes<float>(config, batch), 0U);

  Batch counted = batch;
  EXPECT_EQ(counted.dropout.seed++, 0U);
  EXPECT_EQ(counted.dropout.seed += 2, 3U);
  batch.dropout.seed = 0;
  for (const Batch& seeded : {batch, counted})
    EXPECT_TRUE(check<float>(config, seeded, Pass::kBackward).ok());
}

TEST(BadStrides, WrittenRowsThatOverlapAreRefused) {
  const auto expect = [](const Entries& entries, const char* cause, const Spoil& spoil) {
    expect_refused(entries, kInvalid, cause, spoil);
  };
  const Entries forward{Entry::kInference, Entry::kPrepacked, Entry::kTraining};
  const Entries backward{Entry::kBackward, Entry::kBackwardData};
  const auto narrow = [](auto& view, Index width) { view = {view.data, 2 * width, width - 1}; };
  constexpr Index kUnits = kShape.hidden_size;
  expect(forward, "y has a batch_stride of 6", [&](Args& args) { narrow(args.outputs.y, kUnits); });
  expect(forward, "hy has", [&](Args& args) { narrow(args.outputs.hy, kUnits); });
  expect(forward, "cy has", [&](Args& args) { narrow(args.outputs.cy, kUnits); });
  expect(forward, "y has a step_stride of 0", [&](Args& args) {
    args.outputs.y = {args.outputs.y.data, 0, kUnits};
  });
  expect(backward, "dx has",
         [&](Args& args) { narrow(args.input_grads.dx.data, kShape.input_size); });
  expect(backward, "dhx has", [&](Args& args) { narrow(args.input_grads.dhx.data, kUnits); });
  expect(backward, "dcx has", [&](Args& args) { narrow(args.input_grads.dcx.data, kUnits); });
}

TEST(BadStrides, ADirectionStrideForXIsRefused) {
  expect_refused(with_a_batch(), kInvalid, "direction_stride", [](Args& args) {
    args.inputs.x = {args.inputs.x.data, 10, 5, 1};
  });
}

TEST(BadStrides, AStrideBeyondTheAddressSpaceIsRefused) {
  for (const Index stride : {kHuge, -kHuge - 1}) {
    expect_refused(with_a_batch(), Code::kOverflow, "x has a step_stride", [&](Args& args) {
      args.inputs.x = {args.inputs.x.data, stride, 5};
    });
  }
}

TEST(BadTensors, MissingSurplusOrMiscountedParametersAreRefused) {
  float value = 0;
  const LayerParams<float> good{&value, &value, &value, &value};
  const auto expect = [](const std::vector<LayerParams<float>>& layers, const char* cause) {
    expect_refused(with_params(), kInvalid, cause, [&](Args& args) { args.params = layers; });
  };
  expect({good}, "count of 1");
  expect({good, good, good}, "count of 3");
  expect({good, {&value, nullptr, &value, &value}}, "params[1].w_hh is null");
  expect({{&value, &value, &value}, good}, "params[0].b_hh is null");
  expect({good, {&value, &value, &value, &value, &value}}, "params[1].w_hr");
  expect({good, {&value, &value, &value, &value, nullptr, &value}}, "params[1].peephole");
}

TEST(BadTensors, MissingSurplusOrMiscountedGradientsAreRefused) {
  float value = 0;
  const auto expect = [](const LayerGrads<float>* layers, std::size_t count, const char* cause) {
    expect_refused({Entry::kBackward, Entry::kBackwardWeights}, kInvalid, cause, [&](Args& args) {
      args.param_grads = {layers, count};
    });
  };
  const auto expect_second = [&](Param param, Grad<float*> grad, const char* cause) {
    std::array<LayerGrads<float>, 2> layers;
    member(layers[1], param) = grad;
    expect(layers.data(), layers.size(), cause);
  };
  const LayerGrads<float> frozen;
  expect(&frozen, 1, "count of 1");
  expect(nullptr, 2, "param_grads is null");
  expect_second(Param::kInputBias, {nullptr, GradReq::kWrite}, "param_grads[1].b_ih is null");
  expect_second(Param::kProjection, {&value, GradReq::kAddTo}, "param_grads[1].w_hr");
  expect_second(Param::kInputWeight, {&value, static_cast<GradReq>(2)}, "param_grads[1].w_ih");
}

TEST(BadOptions, ANegativeCheckpointIntervalIsRefused) {
  for (const Index interval : {Index{-1}, -kHuge - 1}) {
    Batch batch{kShape.seq_length, kShape.batch_size};
    batch.checkpoint_interval = interval;
    expect_batch_refused(batch, kInvalid, "checkpoint_interval");
  }
}

TEST(BadOptions, TheSplitBackwardDoesNotSupportCheckpoints) {
  for (const Index interval : {Index{1}, kHuge}) {
    Case problem = make_case(Cell::kLstm, kShape);
    problem.batch.checkpoint_interval = interval;
    for (const Pass pass : {Pass::kBackwardData, Pass::kBackwardWeights}) {
      expect_status(check<float>(problem.config, problem.batch, pass), Code::kUnsupported,
                    "checkpoint_interval");
      EXPECT_EQ(workspace_bytes<float>(problem.config, problem.batch, pass), 0U);
    }
    EXPECT_EQ(deltas_bytes<float>(problem.config, problem.batch), 0U);
    expect_refused({Entry::kBackwardData, Entry::kBackwardWeights}, Code::kUnsupported,
                   "checkpoint_interval", [&](Args& args) { args.batch = problem.batch; });
  }
}

}  // namespace
}  // namespace rnnkit::test
