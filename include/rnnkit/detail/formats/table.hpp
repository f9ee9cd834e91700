// The table that describes every format, and which models each can express.
#pragma once

#include <iterator>

#include "rnnkit/detail/base/errors.hpp"
#include "rnnkit/detail/model/tensor_blocks.hpp"
#include "rnnkit/formats.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

enum class Grouping {
  kByLane,       ///< A set of tensors for each layer and direction.
  kByLayer,      ///< A set for each layer, with the directions stacked.
  kFlat,         ///< One array in our order.
  kFlatByParam,  ///< One array; in a layer, both directions of a tensor precede the next tensor.
};

enum class Axes {
  kOutIn,       ///< [G * H, in]
  kInOut,       ///< [in, G * H]
  kInGateUnit,  ///< [in, G, H], under an axis for the one layer.
};

/// Which biases a format stores. Only kAlwaysTwo has any for Bias::kNone.
enum class Biases {
  kAsConfigured,
  kTwo,
  kAlwaysTwo,
  kOneOrTwo,        ///< One, or two if has_gated_bias().
  kOneOrCandidate,  ///< One, and also the candidate's b_hh if has_gated_bias().
};

/// The options that not every library has, as bits.
enum Feature : unsigned {
  kHasReverse = 1U << 0U,
  kHasProjection = 1U << 1U,
  kHasPeephole = 1U << 2U,
  kHasCoupledGates = 1U << 3U,
  kHasResetBefore = 1U << 4U,
  kHasGateClip = 1U << 5U,
  kHasCellClip = 1U << 6U,
  kHasActivations = 1U << 7U,
  kHasCellActivation = 1U << 8U,  ///< The LSTM's h may differ from its g.
};

struct FormatTraits {
  const char* name;
  Grouping grouping;
  Axes axes;
  Biases biases;
  /// Gates by their letters in kGateLetters.
  const char* lstm_order;
  const char* gru_order;
  const char* peephole_order;
  /// In the order of Param. A b_hh without a name follows b_ih in the same tensor.
  const char* tensor_names[std::size(kParams)];
  unsigned features;
};

/// In the order of Gate. The candidate is g in every cell.
inline constexpr char kGateLetters[] = "*ifgorz";

/// In the order of Format.
// clang-format off
inline constexpr FormatTraits kFormats[] = {
    {"PyTorch", Grouping::kByLane, Axes::kOutIn, Biases::kTwo, "ifgo", "rzg", "",
     {"weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"}, kHasProjection},
    {"cuDNN", Grouping::kFlat, Axes::kOutIn, Biases::kAsConfigured, "ifgo", "rzg", "",
     {}, kHasProjection | kHasCellClip},
    {"MXNet", Grouping::kFlat, Axes::kOutIn, Biases::kAlwaysTwo, "ifgo", "rzg", "",
     {}, kHasProjection | kHasCellClip},
    {"ONNX", Grouping::kByLayer, Axes::kOutIn, Biases::kTwo, "iofg", "zrg", "iof",
     {"W", "R", "B", nullptr, nullptr, "P"},
     kHasReverse | kHasPeephole | kHasCoupledGates | kHasResetBefore | kHasGateClip |
         kHasActivations | kHasCellActivation},
    {"Keras", Grouping::kByLane, Axes::kInOut, Biases::kOneOrTwo, "ifgo", "zrg", "",
     {"kernel", "recurrent_kernel", "bias"}, kHasReverse | kHasResetBefore | kHasActivations},
    {"oneDNN", Grouping::kByLayer, Axes::kInGateUnit, Biases::kOneOrCandidate, "ifgo", "zrg", "ifo",
     {"weights_layer", "weights_iter", "bias", nullptr, "weights_projection", "weights_peephole"},
     kHasReverse | kHasProjection | kHasPeephole | kHasResetBefore},
    {"MIOpen", Grouping::kFlatByParam, Axes::kOutIn, Biases::kTwo, "ifog", "zrg", "", {}, 0},
};
// clang-format on

inline const FormatTraits& traits_of(Format format) { return kFormats[static_cast<int>(format)]; }

/// Whether r scales the candidate's b_hh, which therefore cannot be added to its b_ih.
inline bool has_gated_bias(const Config& config) {
  return config.cell == Cell::kGru && !config.gru_reset_before;
}

/// Whether an LSTM applies another function to c than to its candidate.
inline bool g_and_h_differ(const Config& config) {
  for (int direction = 0; direction < 2 && config.cell == Cell::kLstm; ++direction) {
    const Activation g = resolved_activation(config, direction, 1);
    const Activation h = resolved_activation(config, direction, 2);
    if (g.kind != h.kind || bits_of(g.alpha) != bits_of(h.alpha) ||
        bits_of(g.beta) != bits_of(h.beta)) {
      return true;
    }
  }
  return false;
}

inline Status check_features(const Config& config, Format which) {
  RNNKIT_RETURN_IF_ERROR(check_enum("format", which, Format::kMiopen));
  const FormatTraits& format = traits_of(which);

  const struct {
    Feature feature;
    bool is_used;
    const char* option;
  } uses[] = {
      {kHasReverse, config.direction == Direction::kReverse, "direction kReverse"},
      {kHasProjection, config.projection_size > 0, "projection_size"},
      {kHasPeephole, config.peephole, "peephole"},
      {kHasCoupledGates, config.coupled_gates, "coupled_gates"},
      {kHasResetBefore, config.gru_reset_before, "gru_reset_before"},
      {kHasGateClip, clips_gates(config), "gate_clip"},
      {kHasCellClip, clips_c(config), "cell_clip_min or cell_clip_max"},
      {kHasActivations, has_other_activations(config), "other activations"},
      {kHasCellActivation, g_and_h_differ(config), "activations g and h that differ"},
  };
  for (const auto& use : uses) {
    if (use.is_used && (format.features & use.feature) == 0)
      return fail(Code::kUnsupported, {"the ", format.name, " format cannot express ", use.option});
  }
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
