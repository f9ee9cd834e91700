// What the drivers know of a cell and a stack: sizes and stages, but no maths.
#pragma once

#include "rnnkit/config.hpp"
#include "rnnkit/detail/base/float_bits.hpp"
#include "rnnkit/params.hpp"
#include "rnnkit/precision.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A stage's pointwise functions: a row of the kernel table. A plain one has its activations
/// compiled in; a general one reads them, and every other option, at run time.
enum StageKernel {
  kPlainRelu,
  kPlainTanh,
  kGeneralVanilla,
  kPlainLstm,
  kGeneralLstm,
  kLstmProjection,
  kPlainGru,
  kGeneralGru,
  kResetBeforeGates,
  kResetBeforeCandidate,
  kStageKernels
};

inline constexpr int kMaxGates = 4;
inline constexpr int kMaxActivations = 3;
inline constexpr int kMaxStages = 2;

struct CellTraits {
  StageKernel plain;
  StageKernel general;
  Index gates;
  Gate gate_order[kMaxGates];
  ActivationKind activations[kMaxActivations];  ///< ONNX's f, g and h, as far as it has them.
  Index saved_values;  ///< For each unit and step, besides h. With none, backward is given h.
  bool has_c;
  bool has_bypass;  ///< The old h reaches the new one directly, as well as through w_hh.
};

/// In the order of Cell, after kUnset.
// clang-format off
inline constexpr CellTraits kCells[] = {
    {kPlainRelu, kGeneralVanilla, 1, {Gate::kCandidate}, {ActivationKind::kRelu}, 0, false, false},
    {kPlainTanh, kGeneralVanilla, 1, {Gate::kCandidate}, {ActivationKind::kTanh}, 0, false, false},
    {kPlainLstm, kGeneralLstm, 4, {Gate::kInput, Gate::kForget, Gate::kCandidate, Gate::kOutput},
     {ActivationKind::kSigmoid, ActivationKind::kTanh, ActivationKind::kTanh}, 5, true, false},
    {kPlainGru, kGeneralGru, 3, {Gate::kReset, Gate::kUpdate, Gate::kCandidate},
     {ActivationKind::kSigmoid, ActivationKind::kTanh}, 4, false, true},
};
// clang-format on

inline const CellTraits& traits_of(Cell cell) { return kCells[static_cast<int>(cell) - 1]; }

inline bool clips_c(const Config& config) {
  return !is_minus_infinity(config.cell_clip_min) || !is_plus_infinity(config.cell_clip_max);
}

/// A quick test for the usual case, which matters to calls of one step.
inline bool has_default_activations(const Config& config) {
  int any_kind = 0;
  std::uint64_t all_arguments = kQuietNanBits;
  RNNKIT_UNROLL
  for (int index = 0; index < 2 * kMaxActivations; ++index) {
    const Activation& activation =
        config.activations[index / kMaxActivations][index % kMaxActivations];
    any_kind |= static_cast<int>(activation.kind);
    all_arguments &= bits_of(activation.alpha) & bits_of(activation.beta);
  }
  return any_kind == 0 && all_arguments == kQuietNanBits;
}

inline bool needs_general_cell(const Config& config) {
  for (int direction = 0; direction < 2 && !has_default_activations(config); ++direction) {
    for (int place = 0; place < kMaxActivations; ++place) {
      const ActivationKind kind = config.activations[direction][place].kind;
      if (kind != ActivationKind::kDefault && kind != traits_of(config.cell).activations[place])
        return true;
    }
  }
  return config.peephole || config.coupled_gates || config.gru_reset_before || clips_c(config) ||
         !is_plus_infinity(config.gate_clip);
}

/// A product with recurrent weights, and the pointwise function that follows it. The operand of
/// the first stage is the old h; that of a second, the "inner" vector, is the first one's output.
struct Stage {
  StageKernel kernel;
  Param weights;
  Index first_row;  ///< Of that tensor.
  Index gates;
  Index units;        ///< Of each gate.
  Index depth;        ///< The width of the operand.
  Index first_delta;  ///< Where the gradient of its sums starts in a row of deltas.

  Index width() const { return gates * units; }
};

/// A valid Config, with what follows from it.
struct Model {
  explicit Model(const Config& valid, Precision of_weights = Precision::kFull)
      : config(valid),
        precision(of_weights),
        cell(traits_of(valid.cell)),
        is_general(needs_general_cell(valid)),
        layers(valid.num_layers),
        directions(valid.direction == Direction::kBidirectional ? 2 : 1),
        hidden_size(valid.hidden_size),
        output_size(valid.projection_size > 0 ? valid.projection_size : hidden_size),
        gate_width(cell.gates * hidden_size),
        peephole_width(valid.peephole ? 3 * hidden_size : 0),
        // A general activation cannot be recalled from h.
        saved_values(is_general && cell.saved_values == 0 ? 1 : cell.saved_values),
        delta_width(gate_width + peephole_width) {
    const Index h = hidden_size;
    const StageKernel kernel = is_general ? cell.general : cell.plain;
    stages[0] = {kernel, Param::kRecurrentWeight, 0, cell.gates, h, output_size, 0};
    if (valid.gru_reset_before) {
      stages[0] = {kResetBeforeGates, Param::kRecurrentWeight, 0, 2, h, h, 0};
      stages[stage_count++] = {
          kResetBeforeCandidate, Param::kRecurrentWeight, 2 * h, 1, h, h, 2 * h};
    } else if (valid.cell == Cell::kGru) {
      // r scales a recurrent sum, so their deltas are not those of the input sums.
      stages[0].first_delta = gate_width;
      delta_width += gate_width;
    } else if (valid.projection_size > 0) {
      stages[stage_count++] = {kLstmProjection, Param::kProjection, 0, 1, output_size, h, 0};
      stages[1].first_delta = delta_width;
      delta_width += output_size;
    }
  }

  /// Both directions of a layer's output.
  Index layer_width() const { return directions * output_size; }
  Index input_size(Index layer) const { return layer == 0 ? config.input_size : layer_width(); }
  Index inner_width() const { return stage_count == 2 ? hidden_size : 0; }

  Index max_input_size() const {
    return layers > 1 && layer_width() > config.input_size ? layer_width() : config.input_size;
  }

  /// How many layers can take a span of steps in turn. A bidirectional one needs all of its input.
  Index layers_in_step() const { return directions == 1 ? layers : 1; }

  /// A lane is one direction of one layer. States and parameters are in the order of lanes.
  Index lanes() const { return layers * directions; }
  Index lane(Index layer, Index direction) const { return layer * directions + direction; }

  const Config& config;
  Precision precision;
  const CellTraits& cell;
  bool is_general;
  Index layers;
  Index directions;
  Index hidden_size;
  Index output_size;  ///< P, the width of h.
  Index gate_width;   ///< G * H
  Index peephole_width;
  Index saved_values;
  /// Deltas are the gradients of a step's sums. A row has those of the input sums, then a row's
  /// share of the peepholes' gradient, then those of any stage whose sums have their own.
  Index delta_width;
  Index stage_count = 1;
  Stage stages[kMaxStages];
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
