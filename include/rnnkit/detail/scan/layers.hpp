// The three layers: for each, its tensors in order, rules, ScanSpec and kernel's scratch.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "rnnkit/detail/scan/block.hpp"
#include "rnnkit/detail/util/errors.hpp"
#include "rnnkit/detail/util/float_bits.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Status check_groups(const char* name, Index groups, const char* whole_name, Index whole) {
  RNNKIT_RETURN_IF_ERROR(check_size(name, groups, 1, kMaxFeatures));
  if (whole % groups == 0) return {};
  return fail(kInvalid, "%s is %" PRId64 ", which does not divide %s %" PRId64, name, groups,
              whole_name, whole);
}

template <class Layer>
struct ScanLayer;

template <>
struct ScanLayer<SelectiveScan> {
  enum { kX, kDt, kA, kB, kC, kD, kZ, kDtBias, kCount };

  template <class Tensors>
  static auto list(const Tensors& all) {
    return std::array{&all.x, &all.dt, &all.a, &all.b, &all.c, &all.d, &all.z, &all.dt_bias};
  }

  static Status check(const SelectiveScan& layer) {
    RNNKIT_RETURN_IF_ERROR(check_size("channels", layer.channels, 1, kMaxFeatures));
    RNNKIT_RETURN_IF_ERROR(check_size("states", layer.states, 1, kMaxFeatures));
    return check_groups("groups", layer.groups, "channels", layer.channels);
  }

  static ScanSpec describe(const SelectiveScan& layer) {
    static constexpr ScanTensor kInputs[] = {{"x", "grads.x", "TND", Need::kRequired},
                                             {"dt", "grads.dt", "TND", Need::kRequired},
                                             {"a", "grads.a", "DK", Need::kRequired},
                                             {"b", "grads.b", "TNGK", Need::kRequired},
                                             {"c", "grads.c", "TNGK", Need::kRequired},
                                             {"d", "grads.d", "D", Need::kOrZero},
                                             {"z", "grads.z", "TND", Need::kOrOff},
                                             {"dt_bias", "grads.dt_bias", "D", Need::kOrZero}};
    const ScanShape shape = {layer.groups, layer.groups, layer.states,
                             layer.channels / layer.groups};
    ScanSpec spec = {shape, "SelectiveScan", kInputs, kCount, kX, "NDK"};
    spec.cost = 12 * layer.states + 40;
    if (layer.channels < 512) spec.block_columns = 64;
    spec.activates = layer.softplus;
    return spec;
  }

  template <class T>
  struct Scratch {
    Scratch(Arena<T>& arena, const ScanSpec& /*spec*/, const ScanBlock<T>& block,
            bool is_backward) {
      const Index steps = is_backward ? block.steps : 0;
      for (Matrix<T>* values : {&step, &written, &read})
        *values = arena.take(block.steps, block.copies[kX].stride);
      for (Matrix<T>* lines : {&decays, &decayed, &db, &dc}) *lines = arena.take(steps, kLine<T>);
    }

    Matrix<T> step;     ///< The step size, over ln 2.
    Matrix<T> written;  ///< The step size times x.
    Matrix<T> read;     ///< c'h
    Matrix<T> decays;   ///< At each step, of one register of one state.
    Matrix<T> decayed;  ///< The old state times that decay.
    Matrix<T> db, dc;   ///< For one state, before the sum over a line's lanes.
  };
};

template <>
struct ScanLayer<MatrixState> {
  enum { kQ, kK, kV, kLogDecay, kBeta, kA, kB, kCount };

  /// Backward recomputes so many columns, for so many steps, into L1.
  static constexpr Index kTileColumns = 8, kTileSteps = 48;

  template <class Tensors>
  static auto list(const Tensors& all) {
    return std::array{&all.q, &all.k, &all.v, &all.log_decay, &all.beta, &all.a, &all.b};
  }

  static Status check(const MatrixState& layer) {
    RNNKIT_RETURN_IF_ERROR(check_size("heads", layer.heads, 1, kMaxFeatures));
    RNNKIT_RETURN_IF_ERROR(check_size("key_size", layer.key_size, 1, kMaxFeatures));
    RNNKIT_RETURN_IF_ERROR(check_size("value_size", layer.value_size, 1, kMaxFeatures));
    RNNKIT_RETURN_IF_ERROR(check_enum("decay", layer.decay));
    RNNKIT_RETURN_IF_ERROR(check_enum("correction", layer.correction));
    if (layer.key_heads != 0)
      RNNKIT_RETURN_IF_ERROR(check_groups("key_heads", layer.key_heads, "heads", layer.heads));
    constexpr double kLeast = std::numeric_limits<float>::min();
    constexpr double kMost = std::numeric_limits<float>::max();
    if (!is_finite(layer.scale) || layer.scale > kMost || layer.scale < -kMost)
      return fail(kInvalid, "scale is %g, which is not a finite float", layer.scale);
    if (!is_finite(layer.eps) || layer.eps > kMost || layer.eps < kLeast)
      return fail(kInvalid, "eps is %g, which is not a normal float above 0", layer.eps);
    return {};
  }

  /// An input that the options have no use for keeps its place, as one zero for each step.
  static constexpr std::array<ScanTensor, kCount> inputs_of(Decay decay, bool has_a_and_b) {
    const ScanAxes a_axes = has_a_and_b ? "TNHK" : "TNH";
    const Need a_need = has_a_and_b ? Need::kRequired : Need::kNever;
    return {{{"q", "grads.q", "TNGK", Need::kRequired},
             {"k", "grads.k", "TNGK", Need::kRequired},
             {"v", "grads.v", "TNHV", Need::kRequired},
             {"log_decay", "grads.log_decay", decay == Decay::kPerKey ? "TNHK" : "TNH",
              decay == Decay::kNone ? Need::kNever : Need::kRequired},
             {"beta", "grads.beta", "TNH", Need::kOrOne},
             {"a", "grads.a", a_axes, a_need},
             {"b", "grads.b", a_axes, a_need}}};
  }

  static ScanSpec describe(const MatrixState& layer) {
    static constexpr std::array<ScanTensor, kCount> kInputs[3][2] = {
        {inputs_of(Decay::kNone, false), inputs_of(Decay::kNone, true)},
        {inputs_of(Decay::kPerHead, false), inputs_of(Decay::kPerHead, true)},
        {inputs_of(Decay::kPerKey, false), inputs_of(Decay::kPerKey, true)}};
    const auto& inputs =
        kInputs[static_cast<int>(layer.decay)][layer.correction == Correction::kRankOne];
    const Index groups = layer.key_heads != 0 ? layer.key_heads : layer.heads;
    const ScanShape shape = {layer.heads, groups, layer.key_size, layer.value_size};
    ScanSpec spec = {shape, "MatrixState", inputs.data(), kCount, kV, "NHKV"};
    spec.cost = (layer.correction == Correction::kNone ? 3 : 4) * layer.key_size;
    if (layer.heads < 4) spec.block_columns = 64;
    spec.decay = layer.decay;
    spec.correction = layer.correction;
    spec.scale = layer.scale;
    spec.eps = layer.unit_norm ? layer.eps : 0;
    return spec;
  }

  template <class T>
  struct Scratch {
    Scratch(Arena<T>& arena, const ScanSpec& spec, const ScanBlock<T>& block, bool is_backward) {
      const bool is_delta = spec.correction == Correction::kDelta;
      const Index steps = block.steps;
      q_factors = arena.take(steps, 1);
      k_factors = arena.take(steps, 1);
      b = is_delta ? arena.take_padded(steps, block.rows) : Matrix<T>{};
      if (!is_backward) return;
      db = is_delta ? arena.take_padded(steps, block.rows) : block.grads[kB];
      ddecay = spec.decay == Decay::kPerKey ? block.grads[kLogDecay]
                                            : arena.take_padded(steps, block.rows);
      written = arena.take_padded(steps, block.columns);
      dsaved = arena.take_padded(spec.saves_steps() ? steps : 0, block.columns);
      dstate = arena.take_padded(block.rows, block.columns);
      transposed = arena.take((ceil_div(steps, kTileSteps) + 1) * block.columns, kLine<T>);
      history = arena.take(std::min(steps, kTileSteps) * kTileColumns, kLine<T>);
    }

    Matrix<T> q_factors, k_factors;  ///< What brings each row to unit norm.
    Matrix<T> b;                     ///< The delta rule's b: the decay times k.
    Matrix<T> db = {};               ///< The gradient of that b, or of the caller's.
    Matrix<T> ddecay = {};           ///< For each key, before any sum over them.
    Matrix<T> written = {};          ///< What k multiplies.
    Matrix<T> dsaved = {};           ///< The gradient of b'S.
    Matrix<T> dstate = {};           ///< The gradient of the block's last state.
    Matrix<T> transposed = {};       ///< A register of rows of `dstate` and of some states.
    Matrix<T> history = {};          ///< A tile's old state at each step.
  };
};

template <>
struct ScanLayer<CausalConv> {
  enum { kX, kWeight, kBias, kCount };

  template <class Tensors>
  static auto list(const Tensors& all) {
    return std::array{&all.x, &all.weight, &all.bias};
  }

  static Status check(const CausalConv& layer) {
    RNNKIT_RETURN_IF_ERROR(check_size("channels", layer.channels, 1, kMaxFeatures));
    return check_size("width", layer.width, 1, kMaxFeatures);
  }

  static ScanSpec describe(const CausalConv& layer) {
    static constexpr ScanTensor kInputs[] = {{"x", "grads.x", "TND", Need::kRequired},
                                             {"weight", "grads.weight", "DW", Need::kRequired},
                                             {"bias", "grads.bias", "D", Need::kOrZero}};
    ScanSpec spec = {
        {1, 1, layer.width - 1, layer.channels}, "CausalConv", kInputs, kCount, kX, "NDK"};
    spec.cost = 2 * layer.width + 30;
    spec.activates = layer.silu;
    return spec;
  }

  template <class T>
  struct Scratch {
    Scratch(Arena<T>& arena, const ScanSpec& /*spec*/, const ScanBlock<T>& block, bool is_backward)
        : window(arena.take_padded(block.rows + block.steps, block.columns)),
          dwindow(arena.take_padded(is_backward ? block.rows + block.steps : 0, block.columns)) {}

    Matrix<T> window;  ///< The old state, and then x.
    Matrix<T> dwindow;
  };
};

/// The values of scratch that a layer's kernels need for a block.
template <class T, class Layer>
Index scratch_of(const ScanSpec& spec, const ScanBlock<T>& block, bool is_backward) {
  Arena<T> arena;
  [[maybe_unused]] const typename ScanLayer<Layer>::template Scratch<T> scratch(arena, spec, block,
                                                                                is_backward);
  return arena.used;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
