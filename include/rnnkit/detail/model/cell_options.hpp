// The options of a general cell, with the defaults filled in.
#pragma once

#include <limits>

#include "rnnkit/detail/model/model.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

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

inline Activation resolved_activation(const Config& config, Index direction, int place) {
  const Activation& given = config.activations[direction][place];
  const auto& defaults = kActivations[static_cast<int>(given.kind)].defaults;
  return {given.kind == ActivationKind::kDefault ? traits_of(config.cell).activations[place]
                                                 : given.kind,
          is_nan(given.alpha) ? defaults[0] : given.alpha,
          is_nan(given.beta) ? defaults[1] : given.beta};
}

template <class T>
struct Interval {
  T low;
  T high;
  bool is_set;
};

template <class T>
struct ActivationOptions {
  ActivationKind kind;
  T alpha;
  T beta;
  Interval<T> clip;  ///< On the argument.
};

template <class T>
struct CellOptions {
  ActivationOptions<T> activations[kMaxActivations];
  Interval<T> cell_clip;
  bool coupled_gates;
};

template <class T>
CellOptions<T> cell_options(const Config& config, Index direction) {
  const auto narrow = [](double value) { return static_cast<T>(value); };
  const T gate_clip = narrow(config.gate_clip);
  CellOptions<T> options = {};
  for (int place = 0; place < kMaxActivations; ++place) {
    const Activation activation = resolved_activation(config, direction, place);
    // The last place is the LSTM's h, whose argument is c.
    const bool clipped = place < 2 && !is_plus_infinity(config.gate_clip);
    options.activations[place] = {activation.kind,
                                  narrow(activation.alpha),
                                  narrow(activation.beta),
                                  {-gate_clip, gate_clip, clipped}};
  }
  options.cell_clip = {narrow(config.cell_clip_min), narrow(config.cell_clip_max), clips_c(config)};
  options.coupled_gates = config.coupled_gates;
  return options;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
