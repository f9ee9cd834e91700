// A cell's options: whether it has any, and their values with the defaults filled in.
#pragma once

#include <cstdint>
#include <limits>

#include "rnnkit/detail/cells/stage.hpp"
#include "rnnkit/detail/util/float_bits.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// ONNX's f, g and h in each cell, as far as it has them. In the order of Cell.
inline constexpr ActivationKind kDefaultActivations[][kMaxActivations] = {
    {},
    {ActivationKind::kRelu},
    {ActivationKind::kTanh},
    {ActivationKind::kSigmoid, ActivationKind::kTanh, ActivationKind::kTanh},
    {ActivationKind::kSigmoid, ActivationKind::kTanh},
    {},
};

inline ActivationKind default_kind(const Config& config, int which) {
  return kDefaultActivations[static_cast<int>(config.cell)][which];
}

struct ActivationTraits {
  const char* name;
  int arguments;       ///< None, alpha, or alpha and beta.
  double defaults[2];  ///< NaN where ONNX has none.
};

inline constexpr double kNoDefault = std::numeric_limits<double>::quiet_NaN();

/// In the order of ActivationKind.
inline constexpr ActivationTraits kActivations[] = {
    {"kDefault", 0, {}},
    {"kSigmoid", 0, {}},
    {"kTanh", 0, {}},
    {"kRelu", 0, {}},
    {"kAffine", 2, {kNoDefault, kNoDefault}},
    {"kLeakyRelu", 1, {0.01}},
    {"kThresholdedRelu", 1, {1}},
    {"kScaledTanh", 2, {kNoDefault, kNoDefault}},
    {"kHardSigmoid", 2, {0.2, 0.5}},
    {"kElu", 1, {1}},
    {"kSoftsign", 0, {}},
    {"kSoftplus", 0, {}},
};

inline ActivationKind resolved_kind(const Config& config, Index direction, int which) {
  const ActivationKind kind = config.activations[direction][which].kind;
  return kind == ActivationKind::kDefault ? default_kind(config, which) : kind;
}

inline Activation with_defaults(const Activation& given) {
  const auto& defaults = kActivations[static_cast<int>(given.kind)].defaults;
  return {given.kind, is_nan(given.alpha) ? defaults[0] : given.alpha,
          is_nan(given.beta) ? defaults[1] : given.beta};
}

inline Activation resolved_activation(const Config& config, Index direction, int which) {
  Activation activation = with_defaults(config.activations[direction][which]);
  activation.kind = resolved_kind(config, direction, which);
  return activation;
}

/// Whether every activation is as Config leaves it: a quick test, which matters to calls of one
/// step.
inline bool activations_are_untouched(const Config& config) {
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

inline bool has_other_activations(const Config& config) {
  if (activations_are_untouched(config)) return false;
  for (int direction = 0; direction < 2; ++direction) {
    for (int which = 0; which < kMaxActivations; ++which) {
      if (resolved_kind(config, direction, which) != default_kind(config, which)) return true;
    }
  }
  return false;
}

inline bool clips_gates(const Config& config) { return !is_plus_infinity(config.gate_clip); }

inline bool clips_c(const Config& config) {
  return !is_minus_infinity(config.cell_clip_min) || !is_plus_infinity(config.cell_clip_max);
}

/// A plain cell has no options, and so has its activations compiled in. Any other reads them, and
/// the rest of its options, at run time.
inline bool has_options(const Config& config) {
  return has_other_activations(config) || config.peephole || config.coupled_gates ||
         clips_gates(config) || clips_c(config);
}

template <class T>
CellOptions<T> cell_options(const Config& config, Index direction) {
  const auto narrow = [](double value) { return static_cast<T>(value); };
  const T gate_clip = narrow(config.gate_clip);
  CellOptions<T> options = {};
  for (int which = 0; which < kMaxActivations; ++which) {
    const Activation activation = resolved_activation(config, direction, which);
    // The last one is the LSTM's h, whose argument is c.
    const bool clipped = which + 1 < kMaxActivations && clips_gates(config);
    options.activations[which] = {activation.kind,
                                  narrow(activation.alpha),
                                  narrow(activation.beta),
                                  {-gate_clip, gate_clip, clipped}};
  }
  options.cell_clip = {narrow(config.cell_clip_min), narrow(config.cell_clip_max), clips_c(config)};
  options.peephole = config.peephole;
  options.coupled_gates = config.coupled_gates;
  return options;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
