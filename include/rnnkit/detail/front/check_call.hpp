// The rules of a batch, a pass, a precision and a runtime: all that a plan is made from.
#pragma once

#include <cstdint>
#include <type_traits>

#include "rnnkit/detail/front/check_config.hpp"
#include "rnnkit/detail/plan/intervals.hpp"
#include "rnnkit/types/kernel_set.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Refuses a shape whose sizes might not fit an Index, by a generous bound on what a row and a
/// layer take in any buffer. After that they are exact, and check_sizes() can judge them.
inline Status check_countable(const Config& config, const Batch& batch) {
  constexpr double kBytesPerFeature = 512;
  const Index features = config.input_size + config.hidden_size + config.projection_size +
                         kLineBytes + (config.custom_cell ? config.custom_cell->features : 0);
  const double rows = real(batch.seq_length + 1) * real(batch.batch_size) + real(features);
  if (rows * real(features * config.num_layers) * kBytesPerFeature < real(INT64_MAX)) return {};
  return fail(Code::kOverflow,
              "the buffers for seq_length %" PRId64 ", batch_size %" PRId64
              " and this config overflow the address space",
              batch.seq_length, batch.batch_size);
}

inline Status check_lengths(const Batch& batch) {
  for (Index n = 0; n < batch.batch_size && batch.lengths; ++n) {
    const int length = batch.lengths[n];
    if (length < 0) return fail(kInvalid, "lengths[%" PRId64 "] is %d, below 0", n, length);
    if (length > batch.seq_length) {
      return fail(kInvalid, "lengths[%" PRId64 "] is %d, above seq_length %" PRId64, n, length,
                  batch.seq_length);
    }
    if (batch.layout == Layout::kPacked && n > 0 && length > batch.lengths[n - 1]) {
      return fail(kInvalid,
                  "lengths[%" PRId64 "] is %d, above lengths[%" PRId64
                  "] = %d, but packed lengths must be sorted, longest first",
                  n, length, n - 1, int{batch.lengths[n - 1]});
    }
  }
  return {};
}

inline Status check_rows(const Batch& batch) {
  if (batch.max_rows == 0 || live_rows(batch) <= batch.max_rows) return {};
  return fail(kInvalid, "max_rows is %" PRId64 ", but the sequences have %" PRId64 " rows",
              batch.max_rows, live_rows(batch));
}

/// Without lengths, the batch stands for any within its max_rows.
RNNKIT_INLINE Status check_lengths_and_bound(const Batch& batch) {
  RNNKIT_RETURN_IF_ERROR(check_lengths(batch));
  RNNKIT_RETURN_IF_ERROR(check_size("max_rows", batch.max_rows, 0, INT64_MAX));
  return batch.lengths ? check_rows(batch) : Status{};
}

inline Status check_dropout(const Dropout& dropout) {
  if (!is_finite(dropout.rate) || dropout.rate < 0 || dropout.rate > 1)
    return fail(kInvalid, "dropout.rate is %g, outside [0, 1]", dropout.rate);
  RNNKIT_RETURN_IF_ERROR(
      check_size("dropout.first_sequence", dropout.first_sequence, 0, INT64_MAX));
  return check_size("dropout.first_step", dropout.first_step, 0, INT64_MAX);
}

/// Sizes do not need a seed, so a program may set it only once it has its buffers.
inline Status check_seed(const Dropout& dropout, Pass pass) {
  if (!is_training(pass) || dropout.rate == 0 || dropout.seed.is_set()) return {};
  return fail(kInvalid,
              "dropout.rate is %g, but dropout.seed is not set, so every step would drop the same "
              "units: give each training step a new seed",
              dropout.rate);
}

/// What every kind of layer asks of a batch, before it looks at the lengths.
RNNKIT_INLINE Status check_extent(const Batch& batch) {
  RNNKIT_RETURN_IF_ERROR(check_size("seq_length", batch.seq_length, 0, kMaxSeqLength));
  RNNKIT_RETURN_IF_ERROR(check_size("batch_size", batch.batch_size, 0, kMaxBatchSize));
  RNNKIT_RETURN_IF_ERROR(check_enum("layout", batch.layout, Layout::kPacked));
  if (!batch.mask || batch.layout != Layout::kPacked) return {};
  return fail(Code::kUnsupported, "mask is set, but packed rows have no holes");
}

inline Status check_batch(const Config& config, const Batch& batch) {
  RNNKIT_RETURN_IF_ERROR(check_extent(batch));
  RNNKIT_RETURN_IF_ERROR(check_countable(config, batch));
  RNNKIT_RETURN_IF_ERROR(check_lengths_and_bound(batch));
  RNNKIT_RETURN_IF_ERROR(check_dropout(batch.dropout));
  return check_size("checkpoint_interval", batch.checkpoint_interval, 0, INT64_MAX);
}

inline Status check_pass(const Batch& batch, Pass pass) {
  RNNKIT_RETURN_IF_ERROR(check_enum("pass", pass, Pass::kBackwardWeights));
  const bool is_split = pass == Pass::kBackwardData || pass == Pass::kBackwardWeights;
  if (!is_split || batch.checkpoint_interval == 0) return {};
  return fail(Code::kUnsupported,
              "checkpoint_interval is %" PRId64 ", but the split backward needs every step saved",
              batch.checkpoint_interval);
}

template <class T>
Status check_precision(Precision precision, Pass pass) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "the scalar must be float or double");
  RNNKIT_RETURN_IF_ERROR(check_enum("precision", precision));
  if (precision != Precision::kFull && !std::is_same_v<T, float>)
    return fail(Code::kUnsupported, "precision %s is for float, not double", name(precision));
  if (precision == Precision::kFull || precision == Precision::kInt16 || !is_training(pass))
    return {};
  return fail(Code::kUnsupported, "precision %s is for inference; training takes full or int16",
              name(precision));
}

template <class Kind>
RNNKIT_INLINE Status check_in_set(unsigned set, const char* kind, Kind member) {
  if (has(set, member)) return {};
  return fail(Code::kUnsupported, "%s %s is not in the KernelSet", kind, name(member));
}

/// Checks all that sizes depend on.
template <class T>
Status check_shape(unsigned set, const Config& config, const Batch& batch, Pass pass,
                   Precision precision) {
  RNNKIT_RETURN_IF_ERROR(check_config(config));
  RNNKIT_RETURN_IF_ERROR(check_batch(config, batch));
  RNNKIT_RETURN_IF_ERROR(check_pass(batch, pass));
  RNNKIT_RETURN_IF_ERROR(check_precision<T>(precision, pass));
  RNNKIT_RETURN_IF_ERROR(check_in_set(set, "cell", config.cell));
  return check_in_set(set, "precision", precision);
}

inline Status check_runtime(unsigned set, const Runtime& runtime) {
  RNNKIT_RETURN_IF_ERROR(check_size("max_threads", runtime.max_threads, 0, INT64_MAX));
  RNNKIT_RETURN_IF_ERROR(check_size("grain", runtime.grain, 0, INT64_MAX));
  RNNKIT_RETURN_IF_ERROR(check_enum("isa", runtime.isa));
  if (runtime.isa == Isa::kBest) {
    if (has(set, Isa::kPortable) || resolved_isa(Isa::kBest, set) != Isa::kBest) return {};
    return fail(Code::kUnsupported,
                "no isa in the KernelSet is supported here: add Isa::kPortable, which always is");
  }
  if (supported(runtime.isa)) return check_in_set(set, "isa", runtime.isa);
  return fail(Code::kUnsupported, "isa %s is not supported here", name(runtime.isa));
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
