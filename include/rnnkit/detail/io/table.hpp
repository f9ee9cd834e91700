// The table that describes every format, and which models each can express.
#pragma once

#include <iterator>

#include "rnnkit/detail/front/check_config.hpp"
#include "rnnkit/detail/plan/params.hpp"
#include "rnnkit/detail/util/errors.hpp"
#include "rnnkit/types/formats.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

enum class Grouping {
  kByDirection,  ///< A set of tensors for each layer and direction.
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
  kHasCellActivation = 1U << 8U,      ///< The LSTM's h may differ from its g.
  kHasVanillaActivations = 1U << 9U,  ///< See has_vanilla_activations().
  kHasReverseStack = 1U << 10U,       ///< A reverse layer's output is in the input's order.
  kHasWideProjection = 1U << 11U,     ///< P may be H or more.
  kHasSum = 1U << 12U,
  kHasSummedStack = 1U << 13U,  ///< The directions are summed after each layer.
  kIsOnlyOurs = 1U << 14U,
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
    {"PyTorch", Grouping::kByDirection, Axes::kOutIn, Biases::kTwo, "ifgo", "rzg", "",
     {"weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"}, kHasProjection},
    {"cuDNN", Grouping::kFlat, Axes::kOutIn, Biases::kAsConfigured, "ifgo", "rzg", "",
     {}, kHasProjection | kHasCellClip},
    {"MXNet", Grouping::kFlat, Axes::kOutIn, Biases::kAlwaysTwo, "ifgo", "rzg", "",
     {}, kHasProjection | kHasWideProjection | kHasCellClip},
    {"ONNX", Grouping::kByLayer, Axes::kOutIn, Biases::kTwo, "iofg", "zrg", "iof",
     {"W", "R", "B", nullptr, nullptr, "P"},
     kHasReverse | kHasReverseStack | kHasPeephole | kHasCoupledGates | kHasResetBefore |
         kHasGateClip | kHasActivations | kHasCellActivation},
    {"Keras", Grouping::kByDirection, Axes::kInOut, Biases::kOneOrTwo, "ifgo", "zrg", "",
     {"kernel", "recurrent_kernel", "bias"},
     kHasReverse | kHasResetBefore | kHasActivations | kHasSum | kHasSummedStack},
    {"oneDNN", Grouping::kByLayer, Axes::kInGateUnit, Biases::kOneOrCandidate, "ifgo", "zrg", "ifo",
     {"weights_layer", "weights_iter", "bias", nullptr, "weights_projection", "weights_peephole"},
     kHasReverse | kHasReverseStack | kHasProjection | kHasWideProjection | kHasPeephole |
         kHasResetBefore | kHasVanillaActivations | kHasSum},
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

/// Whether this is a vanilla cell with one of oneDNN's functions, the same in both directions.
inline bool has_vanilla_activations(const Config& config) {
  if (config.cell != Cell::kRnnRelu && config.cell != Cell::kRnnTanh) return false;
  const Activation f = resolved_activation(config, 0, 0);
  const Activation other =
      resolved_activation(config, config.direction == Direction::kBidirectional ? 1 : 0, 0);
  if (f.kind != other.kind || bits_of(f.alpha) != bits_of(other.alpha)) return false;
  return f.kind == ActivationKind::kSigmoid || f.kind == ActivationKind::kTanh ||
         f.kind == ActivationKind::kRelu || f.kind == ActivationKind::kLeakyRelu;
}

/// Whether the format's tensors can hold this model and mean the same function.
inline Status check_features(const Config& config, Format which) {
  RNNKIT_RETURN_IF_ERROR(check_config(config));
  RNNKIT_RETURN_IF_ERROR(check_enum("format", which, Format::kMiopen));
  const FormatTraits& format = traits_of(which);
  const bool has_these_activations =
      (format.features & kHasVanillaActivations) != 0 && has_vanilla_activations(config);

  const struct {
    Feature feature;
    bool is_used;
    const char* option;
  } uses[] = {
      {kIsOnlyOurs, config.cell == Cell::kCustom, "a custom cell"},
      {kIsOnlyOurs, config.skip_input, "skip_input"},
      {kHasSum, config.sum_directions, "sum_directions"},
      {kHasSummedStack, config.sum_directions && config.num_layers > 1,
       "sum_directions with num_layers above 1"},
      {kHasReverse, config.direction == Direction::kReverse, "direction kReverse"},
      {kHasReverseStack, config.direction == Direction::kReverse && config.num_layers > 1,
       "kReverse with num_layers above 1: go_backwards reverses the next layer's input, so convert "
       "each layer as its own model"},
      {kHasProjection, config.projection_size > 0, "projection_size"},
      {kHasPeephole, config.peephole, "peephole"},
      {kHasCoupledGates, config.coupled_gates, "coupled_gates"},
      {kHasResetBefore, config.gru_reset_before, "gru_reset_before"},
      {kHasGateClip, clips_gates(config), "gate_clip"},
      {kHasCellClip, clips_c(config), "cell_clip_min or cell_clip_max"},
      {kHasActivations, has_other_activations(config) && !has_these_activations,
       "other activations"},
      {kHasCellActivation, g_and_h_differ(config), "activations g and h that differ"},
  };
  for (const auto& use : uses) {
    if (use.is_used && (format.features & use.feature) == 0)
      return fail(Code::kUnsupported, "the %s format cannot express %s", format.name, use.option);
  }
  return {};
}

/// A limit of the library, not of its tensors. For a config that passes check_features().
inline Status check_projection_width(const Config& config, Format which) {
  const FormatTraits& format = traits_of(which);
  if (config.projection_size < config.hidden_size || (format.features & kHasWideProjection) != 0)
    return {};
  return fail(Code::kUnsupported,
              "projection_size is %" PRId64 ", but %s projects only below hidden_size, %" PRId64,
              config.projection_size, format.name, config.hidden_size);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
