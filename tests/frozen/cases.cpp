#include "frozen/cases.hpp"

#include <utility>

namespace rnnkit::test {
namespace {

using Kind = ActivationKind;

NamedCase tiny(const std::string& name, Cell cell) { return {{{cell, 2, 3}, {3, 2}}, name}; }

/// The four cells and the two forms of them that have other products.
std::vector<NamedCase> plain_cells() {
  NamedCase projected = tiny("lstm_projected", Cell::kLstm);
  projected.config.projection_size = 2;
  NamedCase reset_before = tiny("gru_reset_before", Cell::kGru);
  reset_before.config.gru_reset_before = true;
  return {tiny("relu", Cell::kRnnRelu),
          tiny("tanh", Cell::kRnnTanh),
          tiny("lstm", Cell::kLstm),
          tiny("gru", Cell::kGru),
          projected,
          reset_before};
}

/// Appends a copy of `base` for the caller to change.
NamedCase& add(std::vector<NamedCase>& cases, NamedCase base, const std::string& suffix) {
  base.name += "." + suffix;
  return cases.emplace_back(std::move(base));
}

void make_stack(NamedCase& which, Direction direction) {
  which.config.num_layers = 2;
  which.config.direction = direction;
}

void add_model_options(std::vector<NamedCase>& cases, const NamedCase& cell) {
  add(cases, cell, "no_bias").config.bias = Bias::kNone;
  add(cases, cell, "input_bias").config.bias = Bias::kInput;

  NamedCase& mixed = add(cases, cell, "ragged_bidirectional_stack");
  make_stack(mixed, Direction::kBidirectional);
  mixed.lengths = {2, 3};
  mixed.resets = {0, 0, 0, 0, 0, 1};
}

void add_batch_options(std::vector<NamedCase>& cases, const NamedCase& cell) {
  add(cases, cell, "reverse").config.direction = Direction::kReverse;
  add(cases, cell, "resets").resets = {1, 0, 0, 1, 0, 0};

  NamedCase& batch_major = add(cases, cell, "batch_major");
  batch_major.batch = {3, 3, Layout::kBatchMajor};
  batch_major.lengths = {2, 0, 3};

  NamedCase& packed = add(cases, cell, "packed");
  packed.batch = {3, 3, Layout::kPacked};
  packed.lengths = {3, 2, 1};

  NamedCase& dropout = add(cases, cell, "dropout");
  make_stack(dropout, Direction::kForward);
  dropout.batch.dropout = {0.4, 0x123456789abcdefU, 5, 7};

  // An interval is rounded up to 256 rows, so it takes more than that to recompute anything.
  NamedCase& checkpoints = add(cases, cell, "checkpoints");
  checkpoints.config.input_size = checkpoints.config.hidden_size = 1;
  checkpoints.batch = {66, 4};
  checkpoints.batch.checkpoint_interval = 1;
}

void add_cell_options(std::vector<NamedCase>& cases) {
  for (const NamedCase& cell : plain_cells()) {
    // Low enough to clip some sums, and high enough to leave others.
    add(cases, cell, "gate_clip").config.gate_clip = cell.name == "relu" ? 0.2 : 0.4;
  }

  const NamedCase lstm = tiny("lstm", Cell::kLstm);
  add(cases, lstm, "peephole").config.peephole = true;
  add(cases, lstm, "coupled_gates").config.coupled_gates = true;
  Config& clipped = add(cases, lstm, "cell_clip").config;
  clipped.cell_clip_min = -0.2;
  clipped.cell_clip_max = 0.3;

  Config& all = add(cases, lstm, "all_options").config;
  all.projection_size = 2;
  all.peephole = all.coupled_gates = true;
  all.gate_clip = 0.8;
  all.cell_clip_min = -0.4;
  all.cell_clip_max = 0.3;
}

void add_activations(std::vector<NamedCase>& cases) {
  const std::pair<const char*, Activation> activations[] = {
      {"sigmoid", {Kind::kSigmoid}},
      {"tanh", {Kind::kTanh}},
      {"relu", {Kind::kRelu}},
      {"affine", {Kind::kAffine, 0.7, -0.1}},
      {"leaky_relu", {Kind::kLeakyRelu}},
      {"thresholded_relu", {Kind::kThresholdedRelu, -0.3}},
      {"scaled_tanh", {Kind::kScaledTanh, 0.9, 1.3}},
      {"hard_sigmoid", {Kind::kHardSigmoid}},
      {"steep_hard_sigmoid", {Kind::kHardSigmoid, 1.5, 0.4}},
      {"elu", {Kind::kElu}},
      {"softsign", {Kind::kSoftsign}},
      {"softplus", {Kind::kSoftplus}}};
  for (const auto& [label, activation] : activations) {
    const Cell cell = activation.kind == Kind::kTanh ? Cell::kRnnRelu : Cell::kRnnTanh;
    add(cases, tiny("vanilla", cell), label).config.activations[0][0] = activation;
  }

  for (const NamedCase& cell : {tiny("lstm", Cell::kLstm), tiny("gru", Cell::kGru)}) {
    Config& config = add(cases, cell, "activations").config;
    config.direction = Direction::kBidirectional;
    config.activations[0][0] = {Kind::kHardSigmoid};
    config.activations[0][1] = {Kind::kElu, 0.6};
    config.activations[1][1] = {Kind::kLeakyRelu, 0.3};
    if (config.cell == Cell::kLstm) config.activations[1][2] = {Kind::kSoftsign};
  }
}

}  // namespace

std::vector<NamedCase> recorded_cases() {
  std::vector<NamedCase> cases = plain_cells();
  for (const NamedCase& cell : plain_cells()) add_model_options(cases, cell);
  add_batch_options(cases, tiny("lstm", Cell::kLstm));
  add_batch_options(cases, tiny("gru", Cell::kGru));
  add_cell_options(cases);
  add_activations(cases);
  return cases;
}

}  // namespace rnnkit::test
