// The rules of a Config. Within its limits, no size that depends on it alone overflows an Index.
#pragma once

#include "rnnkit/config.hpp"
#include "rnnkit/detail/base/errors.hpp"
#include "rnnkit/detail/model/cell_options.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Status check_activation(const Config& config, int direction, int place) {
  const Activation& activation = config.activations[direction][place];
  if (activation.kind == ActivationKind::kDefault && is_nan(activation.alpha) &&
      is_nan(activation.beta))
    return {};
  const char name[] = {
      '[', static_cast<char>('0' + direction), ']', '[', static_cast<char>('0' + place), ']', '\0'};
  if (activation.kind < ActivationKind::kDefault || activation.kind > ActivationKind::kSoftplus) {
    return invalid({"activations", name, ".kind has the unknown value ", activation.kind});
  }
  if (direction == 1 && config.direction != Direction::kBidirectional) {
    return fail(Code::kUnsupported, {"activations", name, " is set, but there is one direction"});
  }
  if (traits_of(config.cell).activations[place] == ActivationKind::kDefault) {
    return fail(Code::kUnsupported,
                {"activations", name, " is set, but this cell has no such activation"});
  }
  const ActivationTraits& traits = kActivations[static_cast<int>(activation.kind)];
  for (int index = 0; index < 2; ++index) {
    const char* const field = index == 0 ? ".alpha" : ".beta";
    const double& value = index == 0 ? activation.alpha : activation.beta;
    if (index >= traits.arguments && !is_nan(value)) {
      return invalid(
          {"activations", name, field, " is ", value, ", but ", traits.name, " takes none"});
    }
    if (index < traits.arguments && !is_finite(is_nan(value) ? traits.defaults[index] : value)) {
      return invalid({"activations", name, field, " is ", value, ", but ", traits.name,
                      " needs a finite value"});
    }
  }
  return {};
}

RNNKIT_COLD inline Status check_activations(const Config& config) {
  for (int direction = 0; direction < 2; ++direction) {
    for (int place = 0; place < kMaxActivations; ++place) {
      RNNKIT_RETURN_IF_ERROR(check_activation(config, direction, place));
    }
  }
  return {};
}

inline Status check_clips(const Config& config) {
  if (is_nan(config.gate_clip) || (clips_gates(config) && config.gate_clip <= 0)) {
    return invalid({"gate_clip is ", config.gate_clip, ", not above 0"});
  }
  const double& low = config.cell_clip_min;
  const double& high = config.cell_clip_max;
  if (clips_c(config) && (is_nan(low) || is_nan(high) || is_plus_infinity(low) ||
                          is_minus_infinity(high) || low > high)) {
    return invalid({"cell_clip_min ", low, " and cell_clip_max ", high, " leave no value for c"});
  }
  return {};
}

inline Status check_options_apply(const Config& config) {
  const auto only_for = [](const char* option, const char* cell) {
    return fail(Code::kUnsupported, {option, " is set, but applies only to the ", cell});
  };
  if (config.cell != Cell::kGru && config.gru_reset_before)
    return only_for("gru_reset_before", "GRU");
  if (config.cell == Cell::kLstm) return {};
  if (config.projection_size != 0) return only_for("projection_size", "LSTM");
  if (config.peephole) return only_for("peephole", "LSTM");
  if (config.coupled_gates) return only_for("coupled_gates", "LSTM");
  if (!is_minus_infinity(config.cell_clip_min)) return only_for("cell_clip_min", "LSTM");
  if (!is_plus_infinity(config.cell_clip_max)) return only_for("cell_clip_max", "LSTM");
  return {};
}

inline Status check_config(const Config& config) {
  if (config.cell == Cell::kUnset) return invalid({"cell is not set"});
  RNNKIT_RETURN_IF_ERROR(check_enum("cell", config.cell, cell_in_row(kCellCount - 1)));
  RNNKIT_RETURN_IF_ERROR(check_size("input_size", config.input_size, 1, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_size("hidden_size", config.hidden_size, 1, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_size("num_layers", config.num_layers, 1, kMaxLayers));
  RNNKIT_RETURN_IF_ERROR(check_enum("direction", config.direction, Direction::kBidirectional));
  RNNKIT_RETURN_IF_ERROR(check_enum("bias", config.bias, Bias::kBoth));
  RNNKIT_RETURN_IF_ERROR(check_size("projection_size", config.projection_size, 0, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_options_apply(config));
  if (!activations_are_untouched(config)) RNNKIT_RETURN_IF_ERROR(check_activations(config));
  return check_clips(config);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
