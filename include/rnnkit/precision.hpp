// How prepack stores the weight matrices.
#pragma once

#include "rnnkit/detail/base/compiler.hpp"

namespace rnnkit {

/// The narrow ones are for float only. Biases, peepholes, states and outputs stay float.
enum class Precision {
  kFull,
  /// Rounded to nearest even. The outputs have the same bits as kFull gives on weights that were
  /// rounded first. A finite weight that would round to infinity is refused.
  kFloat16,
  kBFloat16,  ///< Likewise.
  /// Each row of weights has its own scale. So has each row that they multiply, which is rounded to
  /// int8 on the fly: nothing is calibrated, and no sequence affects another. A row that holds an
  /// infinity gives NaN.
  kInt8,
};

inline namespace RNNKIT_ABI {

inline const char* name(Precision precision) noexcept {
  switch (precision) {
    case Precision::kFull: return "full";
    case Precision::kFloat16: return "float16";
    case Precision::kBFloat16: return "bfloat16";
    case Precision::kInt8: return "int8";
  }
  return "unknown";
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
