// Batch norm over the real rows.
//
// A mean that is large beside the deviation does not fit in T well enough to subtract. So it is
// held as a `centre` in T, near enough that x - centre is small, and the `rest` in double.
#pragma once

#include <cmath>
#include <limits>

#include "rnnkit/detail/layers/checks.hpp"
#include "rnnkit/detail/layers/real_rows.hpp"
#include "rnnkit/detail/util/float_bits.hpp"
#include "rnnkit/detail/util/float_mode.hpp"
#include "rnnkit/types/layers.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace layers {

/// Running or saved statistics.
template <class T>
struct NormStats {
  NormStats(const RunningStats<T>& running)
      : mean(running.mean), spread(running.variance), is_running(true) {}
  NormStats(const SavedStats<T>& saved)
      : mean(saved.mean), spread(saved.inverse_deviation), is_running(false) {}

  Span<T> mean;
  Span<T> spread;  ///< The variance if running, and otherwise the inverse deviation.
  bool is_running;

  bool is_absent() const { return !is_given(mean) && !is_given(spread); }

  double inverse_deviation(Index feature, double eps) const {
    const double value = spread.data[feature];
    return is_running ? 1 / std::sqrt(value + eps) : value;
  }

  void add_to(LayerArguments& arguments) const {
    arguments.add(is_running ? "running.mean" : "saved.mean", mean);
    arguments.add(is_running ? "running.variance" : "saved.inverse_deviation", spread);
  }
};

template <class T>
Status check_norm(const BatchNorm& norm, const Batch& batch) {
  // A smaller one could make a constant feature's inverse deviation infinite.
  constexpr double kLeastEps = std::numeric_limits<T>::min();
  if (!is_finite(norm.eps) || norm.eps < kLeastEps)
    return fail(kInvalid, "eps is %g, but must be finite and at least %g", norm.eps, kLeastEps);
  if (!is_finite(norm.momentum) || norm.momentum < 0 || norm.momentum > 1)
    return fail(kInvalid, "momentum is %g, outside [0, 1]", norm.momentum);
  return check_layer_shape(batch, norm.features);
}

template <class T>
void add_norm_params(LayerArguments& arguments, const NormParams<T>& params) {
  if (is_given(params.scale)) arguments.add("scale", params.scale);
  if (is_given(params.shift)) arguments.add("shift", params.shift);
}

/// The arithmetic, for one block of features and valid arguments.
template <class T>
class NormBlock {
 public:
  NormBlock(const BatchNorm& norm, const Batch& batch, const NormParams<T>& params,
            const Sequence<const T>& x, Range columns)
      : norm_(norm),
        batch_(batch),
        params_(params),
        columns_(columns),
        x_(columns_of(x)),
        centre_(columns),
        rest_(columns),
        inverse_deviation_(columns) {}

  void load(const NormStats<const T>& stats) {
    for (Index column = 0; column < columns_.size(); ++column) {
      centre_[column] = stats.mean.data[columns_.begin + column];
      rest_[column] = 0;
      inverse_deviation_[column] = stats.inverse_deviation(columns_.begin + column, norm_.eps);
    }
  }

  /// Takes the batch's own statistics. With no rows, the mean and the variance are 0.
  void measure(const RunningStats<T>& running, const SavedStats<T>& saved) {
    const Index rows = find_centre();
    RowSum<T> sum(columns_), squares(columns_);
    for_each_row(batch_, [&](RowIndex at, bool is_real) {
      if (!is_real) return;
      sum.add(x_[at] - centre_);
      squares.add((x_[at] - centre_).square());
    });
    const double count = divisor(rows);
    for (Index column = 0; column < columns_.size(); ++column) {
      const Index feature = columns_.begin + column;
      rest_[column] = sum[column] / count;
      double variance = squares[column] / count - rest_[column] * rest_[column];
      if (variance < 0) variance = 0;
      inverse_deviation_[column] = 1 / std::sqrt(variance + norm_.eps);
      const double mean = centre_[column] + rest_[column];
      if (saved.mean.data) {
        saved.mean.data[feature] = static_cast<T>(mean);
        saved.inverse_deviation.data[feature] = static_cast<T>(inverse_deviation_[column]);
      }
      if (running.mean.data && rows > 1) {
        blend(running.mean.data[feature], mean);
        blend(running.variance.data[feature], variance * count / (count - 1));
      }
    }
  }

  void normalise(const Sequence<T>& output) const {
    LocalRow<T> slope(columns_), offset(columns_);
    for (Index column = 0; column < columns_.size(); ++column) {
      const double shift = params_.shift.data ? params_.shift.data[columns_.begin + column] : 0;
      slope[column] = static_cast<T>(gain(column));
      offset[column] = static_cast<T>(shift - rest_[column] * gain(column));
    }
    const Columns<T> y = columns_of(output);
    for_each_row(batch_, [&](RowIndex at, bool is_real) {
      if (is_real) {
        y[at] = (x_[at] - centre_) * slope + offset;
      } else {
        y[at].setZero();
      }
    });
  }

  /// dx = (dy - mean(dy) - z mean(dy z)) gain, where z is the normalised x; or dy gain if frozen.
  void backward(const Sequence<const T>& output_grad, const NormGrads<T>& grads, bool frozen) {
    const Columns<const T> dy = columns_of(output_grad);
    const bool through_stats = wants(grads.dx) && !frozen;
    const bool with_x = through_stats || wants(grads.dscale);
    RowSum<T> dy_sum(columns_), x_sum(columns_), products(columns_);
    Index rows = 0;
    if (with_x || wants(grads.dshift)) {
      for_each_row(batch_, [&](RowIndex at, bool is_real) {
        if (!is_real) return;
        ++rows;
        dy_sum.add(dy[at]);
        if (with_x) products.add(dy[at] * (x_[at] - centre_));
        // This recovers what the saved mean lost in rounding.
        if (with_x && !frozen) x_sum.add(x_[at] - centre_);
      });
    }
    const double count = divisor(rows);
    LocalRow<T> slope(columns_), x_weight(columns_), offset(columns_);
    for (Index column = 0; column < columns_.size(); ++column) {
      const double rest = x_sum[column] / count;
      const double dscale =
          (products[column] - (frozen ? 0 : rest * dy_sum[column])) * inverse_deviation_[column];
      const double weight = dscale * inverse_deviation_[column] / count;
      slope[column] = static_cast<T>(gain(column));
      x_weight[column] = static_cast<T>(weight);
      offset[column] = static_cast<T>(dy_sum[column] / count - rest * weight);
      deliver(grads.dscale, column, dscale);
      deliver(grads.dshift, column, dy_sum[column]);
    }
    if (through_stats) {
      deliver(grads.dx, [&](RowIndex at) {
        return (dy[at] - offset - (x_[at] - centre_) * x_weight) * slope;
      });
    } else if (wants(grads.dx)) {
      deliver(grads.dx, [&](RowIndex at) { return dy[at] * slope; });
    }
  }

 private:
  static double divisor(Index rows) { return rows > 0 ? static_cast<double>(rows) : 1; }

  template <class U>
  Columns<U> columns_of(const Sequence<U>& tensor) const {
    return {tensor, batch_, norm_.features, columns_};
  }

  double gain(Index column) const {
    const double scale = params_.scale.data ? params_.scale.data[columns_.begin + column] : 1;
    return scale * inverse_deviation_[column];
  }

  /// Returns the number of real rows. It sums their differences from the first, so that a constant
  /// feature's centre is exact.
  Index find_centre() {
    RowSum<T> sum(columns_);
    Index rows = 0;
    centre_.setZero();
    for_each_row(batch_, [&](RowIndex at, bool is_real) {
      if (!is_real) return;
      if (rows++ == 0) centre_ = x_[at];
      sum.add(x_[at] - centre_);
    });
    for (Index column = 0; column < columns_.size(); ++column)
      centre_[column] = static_cast<T>(centre_[column] + sum[column] / divisor(rows));
    return rows;
  }

  void blend(T& running, double value) const {
    running = static_cast<T>((1 - norm_.momentum) * running + norm_.momentum * value);
  }

  void deliver(const Grad<Span<T>>& grad, Index column, double value) const {
    if (!wants(grad)) return;
    T& destination = grad.data.data[columns_.begin + column];
    destination = static_cast<T>(value) + (grad.req == GradReq::kAddTo ? destination : T{0});
  }

  template <class Gradient>
  void deliver(const Grad<Sequence<T>>& grad, const Gradient& gradient) const {
    const Columns<T> dx = columns_of(grad.data);
    for_each_row(batch_, [&](RowIndex at, bool is_real) {
      if (grad.req == GradReq::kAddTo) {
        if (is_real) dx[at] += gradient(at);
      } else if (is_real) {
        dx[at] = gradient(at);
      } else {
        dx[at].setZero();
      }
    });
  }

  const BatchNorm& norm_;
  const Batch& batch_;
  const NormParams<T>& params_;
  Range columns_;
  Columns<const T> x_;
  LocalRow<T> centre_;
  LocalRow<double> rest_;
  LocalRow<double> inverse_deviation_;
};

template <class T>
Status norm_training(const BatchNorm& norm, const Batch& batch, const NormParams<T>& params,
                     const Sequence<const T>& x, const Sequence<T>& y,
                     const RunningStats<T>& running, const SavedStats<T>& saved) {
  RNNKIT_RETURN_IF_ERROR(check_norm<T>(norm, batch));
  LayerArguments arguments(batch, norm.features, /*in_place=*/true);
  add_norm_params(arguments, params);
  arguments.add("x", x, batch);
  arguments.add("y", y, batch);
  for (const NormStats<T>& stats : {NormStats<T>(running), NormStats<T>(saved)}) {
    if (!stats.is_absent()) stats.add_to(arguments);
  }
  RNNKIT_RETURN_IF_ERROR(arguments.status());
  const KernelFloatMode mode;
  for_each_block(norm.features, [&](Range columns) {
    NormBlock<T> block(norm, batch, params, x, columns);
    block.measure(running, saved);
    block.normalise(y);
  });
  return {};
}

template <class T>
Status norm_inference(const BatchNorm& norm, const Batch& batch, const NormParams<T>& params,
                      const Sequence<const T>& x, const Sequence<T>& y,
                      const NormStats<const T>& stats) {
  RNNKIT_RETURN_IF_ERROR(check_norm<T>(norm, batch));
  LayerArguments arguments(batch, norm.features, /*in_place=*/true);
  add_norm_params(arguments, params);
  stats.add_to(arguments);
  arguments.add("x", x, batch);
  arguments.add("y", y, batch);
  RNNKIT_RETURN_IF_ERROR(arguments.status());
  const KernelFloatMode mode;
  for_each_block(norm.features, [&](Range columns) {
    NormBlock<T> block(norm, batch, params, x, columns);
    block.load(stats);
    block.normalise(y);
  });
  return {};
}

template <class T>
Status norm_backward(const BatchNorm& norm, const Batch& batch, const NormParams<T>& params,
                     const Sequence<const T>& x, const Sequence<const T>& dy,
                     const NormGrads<T>& grads, const NormStats<const T>& stats) {
  RNNKIT_RETURN_IF_ERROR(check_norm<T>(norm, batch));
  LayerArguments arguments(batch, norm.features, /*in_place=*/true);
  add_norm_params(arguments, params);
  stats.add_to(arguments);
  if (wants(grads.dscale) || (wants(grads.dx) && !stats.is_running)) arguments.add("x", x, batch);
  arguments.add("dy", dy, batch);
  arguments.add("dx", grads.dx, batch);
  arguments.add("dscale", grads.dscale);
  arguments.add("dshift", grads.dshift);
  RNNKIT_RETURN_IF_ERROR(arguments.status());
  const KernelFloatMode mode;
  for_each_block(norm.features, [&](Range columns) {
    NormBlock<T> block(norm, batch, params, x, columns);
    block.load(stats);
    block.backward(dy, grads, /*frozen=*/stats.is_running);
  });
  return {};
}

}  // namespace layers
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
