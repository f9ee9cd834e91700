// How the weight matrices are stored and multiplied.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit {

/// The narrow ones are for float only. Biases, peepholes, states, outputs and gradients stay
/// float.
enum class Precision {
  kFull,
  /// Rounded to nearest even. The outputs have the same bits as kFull gives on weights that were
  /// rounded first. A finite weight that would round to infinity is refused.
  kFloat16,
  kBFloat16,  ///< Likewise.
  /// Each row of weights has its own scales. So has each row that they multiply, which is rounded
  /// to int8 on the fly: nothing is calibrated, and no sequence affects another. A row that holds
  /// an infinity gives NaN.
  kInt8,
  /// Likewise in int16, which is about as accurate as TF32 and also trains. A matrix that is too
  /// small to gain stays in float.
  kInt16,
};

namespace detail {
/// As a default argument, it stands for Config::precision.
inline constexpr Precision kPrecisionOfConfig{-0x7FFF};
}  // namespace detail

inline namespace RNNKIT_ABI {

inline const char* name(Precision precision) noexcept {
  switch (precision) {
    case Precision::kFull: return "full";
    case Precision::kFloat16: return "float16";
    case Precision::kBFloat16: return "bfloat16";
    case Precision::kInt8: return "int8";
    case Precision::kInt16: return "int16";
  }
  return "unknown";
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
