// The descriptions of the built-in cells, whose equations are in the .inc files beside this one.
//
// Such a cell has the parameters of LayerParams, in its order, one input stage and one or two
// others. The first of those multiplies the old h, and the last puts out the new one.
#pragma once

#include <algorithm>

#include "rnnkit/detail/cells/options.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

constexpr Index number_of(Param param) { return static_cast<Index>(param); }

inline const char* name_of(Param param) {
  constexpr const char* kNames[] = {"w_ih", "w_hh", "b_ih", "b_hh", "w_hr", "peephole"};
  return kNames[number_of(param)];
}

class BuiltinCell {
 public:
  /// `cell` has its line and its x_width, and nothing else. `is_saving` says whether the call has
  /// Space::kSaved.
  static void describe(const Config& config, bool skips_input, bool is_saving, CellSpec& cell) {
    const BuiltinCell builder(config, skips_input, is_saving, cell);
    switch (config.cell) {
      case Cell::kLstm: return builder.describe_lstm();
      case Cell::kGru: return builder.describe_gru();
      default: return builder.describe_vanilla();
    }
  }

 private:
  BuiltinCell(const Config& config, bool skips_input, bool is_saving, CellSpec& cell)
      : config_(config),
        cell_(cell),
        units_(config.hidden_size),
        skips_input_(skips_input),
        is_saving_(is_saving) {}

  RNNKIT_INLINE void describe_lstm() const {
    static constexpr Gate kGates[] = {Gate::kInput, Gate::kForget, Gate::kCandidate, Gate::kOutput};
    static constexpr Gate kPeepholeGates[] = {Gate::kInput, Gate::kForget, Gate::kOutput};
    const Index projected = config_.projection_size;
    add_gates(kGates, 4, /*saved=*/5);  // The gates and the old c.
    add_param(Param::kProjection, ParamKind::kMatrix, {projected, units_}, nullptr);
    cell_.vector_width = config_.peephole ? 3 * units_ : 0;
    cell_.first_vector_grad = CellSpec::grow(cell_.grad_width, cell_.vector_width);
    add_param(Param::kPeephole, ParamKind::kVector, {cell_.vector_width, 1}, kPeepholeGates);
    cell_.add_state(units_);

    Stage& recurrent = add_recurrent_stage({0, 4});
    if (config_.coupled_gates)
      cell_.inputs.own(0).unused_rows = recurrent.unused_rows = {units_, 2 * units_};
    if (projected == 0) return;
    Stage& projection = add_stage(Param::kProjection, 1, projected, units_);
    projection.bias = kNone;
    projection.first_grad = CellSpec::grow(cell_.grad_width, projected);
  }

  RNNKIT_INLINE void describe_gru() const {
    static constexpr Gate kGates[] = {Gate::kReset, Gate::kUpdate, Gate::kCandidate};
    add_gates(kGates, 3, /*saved=*/4);  // The gates and n's R h + b'.
    cell_.reads_old_h = true;
    if (config_.gru_reset_before) {
      add_recurrent_stage({0, 2});
      add_recurrent_stage({2, 3});
      cell_.state_width += units_;  // For z.
    } else {  // r scales a part of the product, which so has gradients of its own.
      add_recurrent_stage({0, 3}).first_grad = CellSpec::grow(cell_.grad_width, 3 * units_);
    }
  }

  RNNKIT_INLINE void describe_vanilla() const {
    static constexpr Gate kGates[] = {Gate::kCandidate};
    // The derivative of tanh or ReLU follows from h. That of another activation needs its argument.
    add_gates(kGates, 1, /*saved=*/has_options(config_) ? 1 : 0);
    add_recurrent_stage({0, 1});
  }

  RNNKIT_INLINE void add_param(Param param, ParamKind kind, Extent extent,
                               const Gate* gates) const {
    const Index offset = cell_.add_param(kind, extent.rows * extent.columns);
    cell_.params.push_back({name_of(param), kind, extent.rows, extent.columns, offset, gates,
                            nullptr, cell_.first_vector_grad, Place{}});
  }

  /// Gives the cell h, the input stage, and w_ih, w_hh, b_ih and b_hh with H rows for each gate.
  /// `saved` values of each unit are saved for backward.
  void add_gates(const Gate* gates, Index count, Index saved) const {
    const Index rows = count * units_;
    const Index h_width = config_.projection_size > 0 ? config_.projection_size : units_;
    const Bias bias = config_.bias;
    add_param(Param::kInputWeight, ParamKind::kMatrix, {skips_input_ ? 0 : rows, cell_.x_width},
              gates);
    add_param(Param::kRecurrentWeight, ParamKind::kMatrix, {rows, h_width}, gates);
    add_param(Param::kInputBias, ParamKind::kBias, {bias == Bias::kNone ? 0 : rows, 1}, gates);
    add_param(Param::kRecurrentBias, ParamKind::kBias, {bias == Bias::kBoth ? rows : 0, 1}, gates);
    cell_.add_state(h_width);

    Stage& input = cell_.inputs.emplace_back();
    input.weights = skips_input_ ? kNone : number_of(Param::kInputWeight);
    input.bias = number_of(Param::kInputBias);
    input.gates = count;
    input.units = units_;
    input.k = cell_.x_width;
    input.operand.space = input.saved_operand.space = input.d_operand.space = Space::kX;
    input.result.space = Space::kChunk;
    input.is_only_for_dx = true;
    cell_.add(input, /*is_input=*/true);
    cell_.grad_width = rows;
    cell_.chunk_width = result_width(input);
    cell_.saved_width = saved * cell_.padded(units_);
  }

  /// The product of some gates' rows of w_hh and b_hh, which is added to the input product.
  RNNKIT_INLINE Stage& add_recurrent_stage(Range gates) const {
    Stage& stage = add_stage(Param::kRecurrentWeight, gates.size(), units_, cell_.states[0]);
    stage.bias = number_of(Param::kRecurrentBias);
    stage.first_row = stage.first_grad = gates.begin * units_;
    return stage;
  }

  Stage& add_stage(Param weights, Index gates, Index units, Index k) const {
    Stage& stage = cell_.stages.emplace_back();
    stage.weights = number_of(weights);
    stage.gates = gates;
    stage.units = units;
    stage.k = k;
    stage.result.space = Space::kStep;
    stage.output.space = Space::kH;
    stage.forward.kernel = stage.backward.kernel = static_cast<int>(cell_.stages.size());
    cell_.add(stage, /*is_input=*/false);
    cell_.step_width = std::max(cell_.step_width, result_width(stage));
    if (cell_.stages.size() == 1) {
      stage.operand.space = stage.saved_operand.space = Space::kOldH;
      stage.d_operand.space = Space::kStates;
      stage.adds_to_d_operand = cell_.reads_old_h;
      return stage;
    }
    // The second stage multiplies the output of the first, which training writes where it is saved.
    cell_.step_width = cell_.padded(cell_.step_width);
    stage.operand = {Space::kStep, CellSpec::grow(cell_.step_width, k)};
    stage.saved_operand = {Space::kSaved, CellSpec::grow(cell_.saved_width, cell_.padded(k))};
    if (is_saving_) stage.operand = stage.saved_operand;
    cell_.stages.own(0).output = stage.operand;
    stage.d_operand.space = Space::kStep;
    cell_.d_step_width = k;
    return stage;
  }

  /// The columns of a product's result. A full register reads half a line beyond a half-wide block.
  RNNKIT_INLINE Index result_width(const Stage& stage) const {
    return cell_.padded(stage.gates * round_up(stage.units, cell_.line / 2)) + cell_.line / 2;
  }

  const Config& config_;
  CellSpec& cell_;
  const Index units_;
  const bool skips_input_;
  const bool is_saving_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
