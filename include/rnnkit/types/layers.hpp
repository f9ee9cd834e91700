// The arguments of the calls in <rnnkit/layers.hpp>.
#pragma once

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/compiler.hpp"
#include "rnnkit/types/span.hpp"
#include "rnnkit/types/tensors.hpp"

namespace rnnkit {

/// y = (x - mean) / sqrt(variance + eps) * scale + shift, for each feature. The defaults are
/// PyTorch's. Every Span below holds F values.
struct BatchNorm {
  Index features = -1;    ///< F
  double eps = 1e-5;      ///< Above 0.
  double momentum = 0.1;  ///< In [0, 1]: the weight of a new batch in the running statistics.
};

template <class Scalar>
struct NormParams {
  Span<const Scalar> scale = {};  ///< Empty stands for ones.
  Span<const Scalar> shift = {};  ///< Empty stands for zeros.
};

/// Training updates them and inference reads them. Start them at 0 and 1.
template <class Scalar>
struct RunningStats {
  RNNKIT_INLINE operator RunningStats<const Scalar>() const noexcept { return {mean, variance}; }

  Span<Scalar> mean = {};
  Span<Scalar> variance = {};
};

/// One batch's statistics, from the training call to its backward.
template <class Scalar>
struct SavedStats {
  RNNKIT_INLINE operator SavedStats<const Scalar>() const noexcept {
    return {mean, inverse_deviation};
  }

  Span<Scalar> mean = {};
  Span<Scalar> inverse_deviation = {};  ///< 1 / sqrt(variance + eps)
};

template <class Scalar>
struct NormGrads {
  Grad<Sequence<Scalar>> dx = {};
  Grad<Span<Scalar>> dscale = {};
  Grad<Span<Scalar>> dshift = {};
};

/// NaN is the greatest value, and the first of equal maxima takes the gradient. A mean divides by
/// the real steps in its window.
enum class PoolKind { kMax, kMean };

/// Each sequence has its own windows, over its real steps alone.
struct Pooling {
  PoolKind kind = PoolKind::kMax;
  Index features = -1;  ///< F
  /// In steps. 0 is the whole sequence: each gives one row, of zeros if it is empty.
  Index window = 0;
  Index stride = 0;  ///< From one window's start to the next. 0 stands for `window`.
  /// Whether steps that are left after the last full window make a shorter one, as with PyTorch's
  /// ceil_mode. Otherwise they are dropped, and a sequence shorter than a window becomes empty.
  bool keep_partial = false;
};

}  // namespace rnnkit
