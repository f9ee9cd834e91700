// The model: which cell, how large, how deep.
//
// The headers use these letters: T steps, N sequences, I input size, H hidden size, P projection
// size (H without one), L layers, D directions, G gates.  A Scalar is float or double.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>

#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit {

using Index = std::int64_t;

/// The equations are PyTorch's. With s = W x + b + R h + b', from each gate's own rows:
///
///   vanilla   h' = relu(s) or tanh(s)
///   LSTM      i, f, o = sigmoid(s)    g = tanh(s)    c' = f c + i g    h' = o tanh(c')
///   GRU       r, z = sigmoid(s)    n = tanh(W x + b + r (R h + b'))    h' = (1 - z) n + z h
///
/// kCustom is a cell of your own: see cell.hpp.
enum class Cell { kUnset, kRnnRelu, kRnnTanh, kLstm, kGru, kCustom };

/// kBidirectional runs both, forward first, and every layer takes the two outputs of the layer
/// below, concatenated. Outputs are always in the time order of the input.
enum class Direction { kForward, kReverse, kBidirectional };

/// Which of b_ih and b_hh there are.
enum class Bias { kNone, kInput, kBoth };

/// How the weight matrices are stored and multiplied. The narrow ones are for float only. Biases,
/// peepholes, states, outputs and gradients stay float, as does a matrix that is too small to gain.
enum class Precision {
  kFull,
  /// Rounded to nearest even. The outputs have the same bits as kFull gives on weights that were
  /// rounded first. A finite weight that would round to infinity is refused.
  kFloat16,
  kBFloat16,  ///< Rounded and refused as kFloat16 is.
  /// Each row of weights has its own scales. So has each row that they multiply, which is rounded
  /// to int8 on the fly: nothing is calibrated, and no sequence affects another. A row that holds
  /// an infinity gives NaN.
  kInt8,
  /// Scaled as kInt8 is, but in int16, which is about as accurate as TF32 and also trains.
  kInt16,
};

/// ONNX's activations; a and b are alpha and beta.
enum class ActivationKind {
  kDefault,          ///< Whatever the cell has in that place.
  kSigmoid,          ///< 1 / (1 + e^-x)
  kTanh,             ///< tanh(x)
  kRelu,             ///< max(x, 0)
  kAffine,           ///< a x + b
  kLeakyRelu,        ///< x > 0 ? x : a x, with a = 0.01 by default
  kThresholdedRelu,  ///< x > a ? x : 0, with a = 1
  kScaledTanh,       ///< a tanh(b x)
  kHardSigmoid,      ///< clamp(a x + b, 0, 1), with a = 0.2 and b = 0.5
  kElu,              ///< x > 0 ? x : a (e^x - 1), with a = 1
  kSoftsign,         ///< x / (1 + |x|)
  kSoftplus,         ///< log(1 + e^x)
};

struct Activation {
  ActivationKind kind = ActivationKind::kDefault;
  /// NaN takes the default, and is refused where there is none. Any other value is refused where
  /// the kind has no use for it.
  double alpha = std::numeric_limits<double>::quiet_NaN();
  double beta = std::numeric_limits<double>::quiet_NaN();
};

namespace detail {
struct CompiledCell;
/// As a default argument, it stands for Config::precision.
inline constexpr Precision kPrecisionOfConfig{-0x7FFF};
}  // namespace detail

/// An option that the cell does not have is refused with kUnsupported, never ignored.
struct Config {
  Cell cell = Cell::kUnset;
  Index input_size = 0;
  Index hidden_size = 0;
  Index num_layers = 1;
  Direction direction = Direction::kForward;
  Bias bias = Bias::kBoth;
  Index projection_size = 0;      ///< LSTM: h = w_hr (o tanh(c)); 0 for none.
  bool peephole = false;          ///< LSTM: i and f see the old c, o the new one.
  bool coupled_gates = false;     ///< LSTM: f = 1 - i; the f block is present and unused.
  bool gru_reset_before = false;  ///< n = tanh(Wx + R(r * h) + b), not r * (Rh + b).
  double gate_clip = std::numeric_limits<double>::infinity();  ///< On pre-activations, never on c.
  double cell_clip_min = -std::numeric_limits<double>::infinity();  ///< LSTM: on the carried c.
  double cell_clip_max = std::numeric_limits<double>::infinity();
  /// [direction index][ONNX's f, g, h]: f for the gates, g for the candidate and h for the LSTM's
  /// c. A vanilla cell has only f.
  Activation activations[2][3] = {};
  /// How the calls that take Params multiply, and prepack's default. Training takes kFull and
  /// kInt16.
  Precision precision = Precision::kFull;
  /// The first layer has no w_ih, and adds x itself to every gate, as in cuDNN. I must be H.
  bool skip_input = false;
  /// Each bidirectional layer puts out the sum of its two directions: P features, not 2 P.
  bool sum_directions = false;
  /// CustomCell::define sets it. The cell lives as long as any copy of the config.
  std::shared_ptr<const detail::CompiledCell> custom_cell = {};
};

/// Larger values are refused with kOverflow.
inline constexpr Index kMaxFeatures = Index{1} << 20;  ///< For I, H and P.
inline constexpr Index kMaxLayers = Index{1} << 10;

inline namespace RNNKIT_ABI {

/// Calls visit(name, member) for each member of a Config but custom_cell. Buffers, model files and
/// bindings all go by this list.
template <class AnyConfig, class Visit>
RNNKIT_INLINE void for_each_field(AnyConfig& config, const Visit& visit) {
  visit("cell", config.cell);
  visit("input_size", config.input_size);
  visit("hidden_size", config.hidden_size);
  visit("num_layers", config.num_layers);
  visit("direction", config.direction);
  visit("bias", config.bias);
  visit("projection_size", config.projection_size);
  visit("peephole", config.peephole);
  visit("coupled_gates", config.coupled_gates);
  visit("gru_reset_before", config.gru_reset_before);
  visit("gate_clip", config.gate_clip);
  visit("cell_clip_min", config.cell_clip_min);
  visit("cell_clip_max", config.cell_clip_max);
  visit("activations", config.activations);
  visit("precision", config.precision);
  visit("skip_input", config.skip_input);
  visit("sum_directions", config.sum_directions);
}

// The names of an enumeration's values, in order. Model files hold them, so none changes.
constexpr auto names_of(Cell /*type*/) {
  return std::array{"", "rnn_relu", "rnn_tanh", "lstm", "gru", "custom"};
}
constexpr auto names_of(Direction /*type*/) {
  return std::array{"forward", "reverse", "bidirectional"};
}
constexpr auto names_of(Bias /*type*/) { return std::array{"none", "input", "both"}; }
constexpr auto names_of(Precision /*type*/) {
  return std::array{"full", "float16", "bfloat16", "int8", "int16"};
}
constexpr auto names_of(ActivationKind /*type*/) {
  return std::array{"default",    "sigmoid",          "tanh",        "relu",         "affine",
                    "leaky_relu", "thresholded_relu", "scaled_tanh", "hard_sigmoid", "elu",
                    "softsign",   "softplus"};
}

/// The name of a value of those enumerations, or of Isa.
template <class Enum, class = decltype(names_of(Enum{}))>
const char* name(Enum value) noexcept {
  static constexpr auto kNames = names_of(Enum{});
  const auto index = static_cast<std::size_t>(value);
  return index < kNames.size() ? kNames[index] : "unknown";
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
