// The rules of a Config. Within its limits, no size that depends on it alone overflows an Index.
#pragma once

#include "rnnkit/detail/plan/model.hpp"
#include "rnnkit/detail/util/errors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Sizes are worked out in an Index, which has 64 bits even where an address has fewer.
inline constexpr Index kMaxObjectBytes = PTRDIFF_MAX;
inline constexpr bool kHasSmallAddresses = kMaxObjectBytes < INT64_MAX;

inline Status check_activation(const char* name, const Activation& activation) {
  if (activation.kind < ActivationKind::kDefault || activation.kind > ActivationKind::kSoftplus) {
    return fail(kInvalid, "%s.kind has the unknown value %d", name,
                static_cast<int>(activation.kind));
  }
  const ActivationTraits& traits = kActivations[static_cast<int>(activation.kind)];
  for (int index = 0; index < 2; ++index) {
    const double& value = index == 0 ? activation.alpha : activation.beta;
    const bool is_used = index < traits.arguments;
    if (is_used ? is_finite(is_nan(value) ? traits.defaults[index] : value) : is_nan(value))
      continue;
    return fail(kInvalid, "%s.%s is %g, but %s %s", name, index == 0 ? "alpha" : "beta", value,
                traits.name, is_used ? "needs a finite value" : "takes none");
  }
  return {};
}

inline Status check_activation(const Config& config, int direction, int which) {
  const Activation& activation = config.activations[direction][which];
  if (activation.kind == ActivationKind::kDefault && is_nan(activation.alpha) &&
      is_nan(activation.beta))
    return {};
  char name[sizeof "activations[0][0]"];
  std::snprintf(name, sizeof name, "activations[%c][%c]", '0' + direction, '0' + which);
  if (direction == 1 && config.direction != Direction::kBidirectional)
    return fail(Code::kUnsupported, "%s is set, but there is one direction", name);
  if (default_kind(config, which) == ActivationKind::kDefault)
    return fail(Code::kUnsupported, "%s is set, but this cell has no such activation", name);
  return check_activation(name, activation);
}

RNNKIT_COLD inline Status check_activations(const Config& config) {
  for (int direction = 0; direction < 2; ++direction) {
    for (int which = 0; which < kMaxActivations; ++which) {
      RNNKIT_RETURN_IF_ERROR(check_activation(config, direction, which));
    }
  }
  return {};
}

inline Status check_clips(const Config& config) {
  if (is_nan(config.gate_clip) || (clips_gates(config) && config.gate_clip <= 0)) {
    return fail(kInvalid, "gate_clip is %g, not above 0", config.gate_clip);
  }
  const double& low = config.cell_clip_min;
  const double& high = config.cell_clip_max;
  if (clips_c(config) && (is_nan(low) || is_nan(high) || is_plus_infinity(low) ||
                          is_minus_infinity(high) || low > high)) {
    return fail(kInvalid, "cell_clip_min %g and cell_clip_max %g leave no value for c", low, high);
  }
  return {};
}

inline Status check_options_apply(const Config& config) {
  const auto only_for = [](const char* option, const char* cell) {
    return fail(Code::kUnsupported, "%s is set, but applies only to the %s", option, cell);
  };
  if (config.cell != Cell::kGru && config.gru_reset_before)
    return only_for("gru_reset_before", "GRU");
  if (config.sum_directions && config.direction != Direction::kBidirectional)
    return fail(Code::kUnsupported, "sum_directions is set, but there is one direction");
  if (config.cell == Cell::kCustom) {
    if (config.bias != Bias::kBoth) return only_for("bias", "built-in cells");
    if (clips_gates(config)) return only_for("gate_clip", "built-in cells");
    if (config.skip_input) return only_for("skip_input", "built-in cells");
  } else if (config.skip_input && config.input_size != config.hidden_size) {
    return fail(kInvalid, "skip_input needs input_size %" PRId64 " to equal hidden_size %" PRId64,
                config.input_size, config.hidden_size);
  }
  if (config.cell == Cell::kLstm) return {};
  if (config.projection_size != 0) return only_for("projection_size", "LSTM");
  if (config.peephole) return only_for("peephole", "LSTM");
  if (config.coupled_gates) return only_for("coupled_gates", "LSTM");
  if (!is_minus_infinity(config.cell_clip_min)) return only_for("cell_clip_min", "LSTM");
  if (!is_plus_infinity(config.cell_clip_max)) return only_for("cell_clip_max", "LSTM");
  return {};
}

RNNKIT_NOINLINE inline Status check_custom_cell(const Config& config) {
  if (config.cell != Cell::kCustom)
    return fail(kInvalid, "custom_cell is set, but cell is not kCustom");
  if (!config.custom_cell) return fail(kInvalid, "cell is kCustom, but no cell has been defined");
  const auto& [first, upper] = config.custom_cell->layers;
  const char* changed = nullptr;
  if (config.num_layers > 1 && upper.x_width != output_parts(config) * first.states[0])
    changed = upper.x_width == 0 ? "num_layers" : "direction or sum_directions";
  if (config.hidden_size != config.custom_cell->hidden_size) changed = "hidden_size";
  if (config.input_size != first.x_width) changed = "input_size";
  return changed ? fail(kInvalid, "the custom cell was defined for another %s", changed) : Status{};
}

/// Checks all of a config but its custom cell.
RNNKIT_INLINE Status check_members(const Config& config) {
  if (config.cell == Cell::kUnset) return fail(kInvalid, "cell is not set");
  RNNKIT_RETURN_IF_ERROR(check_enum("cell", config.cell));
  RNNKIT_RETURN_IF_ERROR(check_size("input_size", config.input_size, 1, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_size("hidden_size", config.hidden_size, 1, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_size("num_layers", config.num_layers, 1, kMaxLayers));
  RNNKIT_RETURN_IF_ERROR(check_enum("direction", config.direction));
  RNNKIT_RETURN_IF_ERROR(check_enum("bias", config.bias));
  RNNKIT_RETURN_IF_ERROR(check_size("projection_size", config.projection_size, 0, kMaxFeatures));
  RNNKIT_RETURN_IF_ERROR(check_enum("precision", config.precision));
  RNNKIT_RETURN_IF_ERROR(check_options_apply(config));
  if (!activations_are_untouched(config)) RNNKIT_RETURN_IF_ERROR(check_activations(config));
  return check_clips(config);
}

template <class T>
Status check_params_addressable(const Model& model) {
  const Index count = model.flat_count();
  if (count <= kMaxObjectBytes / Index{sizeof(T)}) return {};
  return fail(Code::kOverflow, "the %" PRId64 " parameters overflow the address space", count);
}

inline Status check_config(const Config& config) {
  RNNKIT_RETURN_IF_ERROR(check_members(config));
  if (config.cell == Cell::kCustom || config.custom_cell)
    RNNKIT_RETURN_IF_ERROR(check_custom_cell(config));
  if constexpr (kHasSmallAddresses) return check_params_addressable<float>(Model(config));
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
