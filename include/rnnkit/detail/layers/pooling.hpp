// Max and mean pooling over each sequence's real steps.
#pragma once

#include <algorithm>
#include <cstdint>

#include "rnnkit/detail/layers/checks.hpp"
#include "rnnkit/detail/layers/real_rows.hpp"
#include "rnnkit/detail/util/float_bits.hpp"
#include "rnnkit/detail/util/float_mode.hpp"
#include "rnnkit/types/layers.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace layers {

inline Status check_pooling(const Pooling& pooling, const Batch& batch) {
  RNNKIT_RETURN_IF_ERROR(check_enum("kind", pooling.kind, PoolKind::kMean));
  RNNKIT_RETURN_IF_ERROR(check_size("window", pooling.window, 0, kMaxSeqLength));
  RNNKIT_RETURN_IF_ERROR(check_size("stride", pooling.stride, 0, kMaxSeqLength));
  if (pooling.window == 0 && pooling.stride != 0) {
    return fail(kInvalid, "stride is %" PRId64 ", but a window of 0 is the whole sequence",
                pooling.stride);
  }
  if (batch.resets)
    return fail(Code::kUnsupported, "resets is given, but a window could span two episodes");
  return check_layer_shape(batch, pooling.features);
}

inline Index stride_of(const Pooling& pooling) {
  return pooling.stride > 0 ? pooling.stride : pooling.window;
}

inline Index window_count(const Pooling& pooling, Index steps) {
  if (pooling.window == 0) return 1;
  if (steps < pooling.window) return pooling.keep_partial && steps > 0 ? 1 : 0;
  const Index stride = stride_of(pooling);
  if (!pooling.keep_partial) return (steps - pooling.window) / stride + 1;
  // With gaps between windows, the partial one might start past the end.
  return std::min(ceil_div(steps - pooling.window, stride) + 1, ceil_div(steps, stride));
}

/// The rows that y stores, without an array of its lengths: packed ones make one long sequence.
inline Batch pooled_shape(const Pooling& pooling, const Batch& batch) {
  if (batch.layout != Layout::kPacked)
    return {window_count(pooling, batch.seq_length), batch.batch_size, batch.layout};
  Index rows = 0;
  for (Index n = 0; n < batch.batch_size; ++n) rows += window_count(pooling, length_of(batch, n));
  return {rows, 1, Layout::kPacked};
}

/// The rows of x that make one row of y.
struct PoolWindow {
  RealSteps start;
  Index steps;  ///< 0 for y's padding, and for the whole of an empty sequence.
  RowIndex output;

  template <class Visit>
  RNNKIT_INLINE void for_each_step(const Visit& visit) const {
    RealSteps rows = start;
    for (Index step = 0; step < steps; ++step) visit(rows.next(), step == 0);
  }
};

/// Visits a window for every row that y stores.
template <class Visit>
void for_each_window(const Pooling& pooling, const Batch& batch, const Visit& visit) {
  const auto windows_of = [&](Index steps) { return window_count(pooling, steps); };
  const Index stride = stride_of(pooling);
  for (Index n = 0; n < batch.batch_size; ++n) {
    const Index steps = real_steps(batch, n);
    const Index size = pooling.window > 0 ? pooling.window : steps;
    const Index windows = windows_of(steps);
    const Index stored = batch.layout == Layout::kPacked ? windows : windows_of(batch.seq_length);
    RealSteps start(batch, n);
    StepCursor output(batch, n);
    for (Index index = 0; index < stored; ++index, output.advance(windows_of)) {
      const Index real = index < windows ? std::min(size, steps - index * stride) : 0;
      visit(PoolWindow{start, real, output.index()});
      for (Index step = 0; index + 1 < windows && step < stride; ++step) start.next();
    }
  }
}

template <class T>
void find_max(const PoolWindow& window, const Columns<const T>& x, Row<T> max) {
  using MaxOrNan = Eigen::internal::scalar_max_op<T, T, Eigen::PropagateNaN>;
  window.for_each_step([&](RowIndex at, bool is_first) {
    if (is_first) {
      max = x[at];
    } else {
      max = max.binaryExpr(x[at], MaxOrNan());
    }
  });
}

/// Moves `pending` into dx wherever x is the maximum or NaN, which leaves nothing for a later tie.
/// It is on packets because Eigen 3.4 vectorises neither comparisons of arrays nor select().
template <class T>
void give_to_maxima(const T* x, const T* max, T* pending, T* dx, Index width) {
  namespace eigen = Eigen::internal;
  using portable::load;
  constexpr Index kStep = portable::kLanes<T>;
  Index column = 0;
  if constexpr (kStep > 1) {
    for (; column + kStep <= width; column += kStep) {
      const auto value = load(x + column).packet, waiting = load(pending + column).packet;
      const auto loses = eigen::pandnot(eigen::pcmp_eq(value, value),
                                        eigen::pcmp_eq(value, load(max + column).packet));
      eigen::pstoreu(dx + column,
                     eigen::padd(load(dx + column).packet, eigen::pandnot(waiting, loses)));
      eigen::pstoreu(pending + column, eigen::pand(waiting, loses));
    }
  }
  for (; column < width; ++column) {
    if (x[column] != max[column] && !is_nan(x[column])) continue;
    dx[column] += pending[column];
    pending[column] = 0;
  }
}

inline Status describe_pooled(const Pooling& pooling, const Batch& batch,
                              Span<std::int32_t> lengths, Batch& pooled) {
  RNNKIT_RETURN_IF_ERROR(check_pooling(pooling, batch));
  if (batch.batch_size > 0 || lengths.count > 0) {
    LayerArguments arguments(batch, pooling.features, /*in_place=*/false);
    RNNKIT_RETURN_IF_ERROR(check_array("pooled_lengths", lengths.data, lengths.count,
                                       batch.batch_size, "batch_size is"));
    arguments.add_array("pooled_lengths", lengths.data, batch.batch_size);
    RNNKIT_RETURN_IF_ERROR(arguments.status());
  }
  for (Index n = 0; n < batch.batch_size; ++n)
    lengths.data[n] = static_cast<std::int32_t>(window_count(pooling, real_steps(batch, n)));
  pooled = {window_count(pooling, batch.seq_length), batch.batch_size, batch.layout, lengths.data};
  return {};
}

template <class T>
Status pool_rows(const Pooling& pooling, const Batch& batch, const Sequence<const T>& input,
                 const Sequence<T>& output) {
  RNNKIT_RETURN_IF_ERROR(check_pooling(pooling, batch));
  const Batch pooled = pooled_shape(pooling, batch);
  LayerArguments arguments(batch, pooling.features, /*in_place=*/false);
  arguments.add("x", input, batch);
  arguments.add("y", output, pooled);
  RNNKIT_RETURN_IF_ERROR(arguments.status());
  const KernelFloatMode mode;
  for_each_block(pooling.features, [&](Range columns) {
    const Columns<const T> x(input, batch, pooling.features, columns);
    const Columns<T> y(output, pooled, pooling.features, columns);
    for_each_window(pooling, batch, [&](const PoolWindow& window) {
      if (window.steps == 0) {
        y[window.output].setZero();
      } else if (pooling.kind == PoolKind::kMax) {
        find_max(window, x, y[window.output]);
      } else {
        RowSum<T> sum(columns);
        window.for_each_step([&](RowIndex at, bool /*is_first*/) { sum.add(x[at]); });
        sum.write_mean(y[window.output]);
      }
    });
  });
  return {};
}

template <class T>
Status unpool_rows(const Pooling& pooling, const Batch& batch, const Sequence<const T>& input,
                   const Sequence<const T>& output_grad, const Grad<Sequence<T>>& input_grad) {
  RNNKIT_RETURN_IF_ERROR(check_pooling(pooling, batch));
  const Batch pooled = pooled_shape(pooling, batch);
  LayerArguments arguments(batch, pooling.features, /*in_place=*/false);
  if (pooling.kind == PoolKind::kMax && wants(input_grad)) arguments.add("x", input, batch);
  arguments.add("dy", output_grad, pooled);
  arguments.add("dx", input_grad, batch);
  if (!arguments.ok() || !wants(input_grad)) return arguments.status();
  const KernelFloatMode mode;
  for_each_block(pooling.features, [&](Range columns) {
    const Columns<const T> x(input, batch, pooling.features, columns);
    const Columns<const T> dy(output_grad, pooled, pooling.features, columns);
    const Columns<T> dx(input_grad.data, batch, pooling.features, columns);
    if (input_grad.req == GradReq::kWrite)
      for_each_row(batch, [&](RowIndex at, bool /*is_real*/) { dx[at].setZero(); });
    LocalRow<T> share(columns), max(columns);
    for_each_window(pooling, batch, [&](const PoolWindow& window) {
      if (window.steps == 0) return;
      if (pooling.kind == PoolKind::kMean) {
        share = dy[window.output] / static_cast<T>(window.steps);
        window.for_each_step([&](RowIndex at, bool /*is_first*/) { dx[at] += share; });
        return;
      }
      share = dy[window.output];
      find_max<T>(window, x, max);
      window.for_each_step([&](RowIndex at, bool /*is_first*/) {
        give_to_maxima(x[at].data(), max.data(), share.data(), dx[at].data(), columns.size());
      });
    });
  });
  return {};
}

}  // namespace layers
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
