// The rules of a Batch.
#pragma once

#include <cstdint>
#include <type_traits>

#include "rnnkit/batch.hpp"
#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/base/cache.hpp"
#include "rnnkit/detail/checks/config.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Refuses a shape whose buffers might not be addressable, by a generous bound on what a row and
/// a lane take in any of them. After that, sizes are worked out without further checks.
inline Status check_addressable(const Config& config, const Batch& batch) {
  constexpr double kBytesPerFeature = 512;
  constexpr double kAddressable = static_cast<double>(PTRDIFF_MAX);
  const auto real = [](Index value) { return static_cast<double>(value); };
  const Index features =
      config.input_size + config.hidden_size + config.projection_size + kLineBytes;
  const double rows = real(batch.seq_length + 1) * real(batch.batch_size) + real(features);
  if (rows * real(features * config.num_layers) * kBytesPerFeature < kAddressable) return {};
  return fail(Code::kOverflow, {"the buffers for seq_length ", batch.seq_length, ", batch_size ",
                                batch.batch_size, " and this config overflow the address space"});
}

inline Status check_lengths(const Batch& batch) {
  for (Index n = 0; n < batch.batch_size && batch.lengths; ++n) {
    const Index length = batch.lengths[n];
    if (length < 0) return invalid({"lengths[", n, "] is ", length, ", below 0"});
    if (length > batch.seq_length) {
      return invalid({"lengths[", n, "] is ", length, ", above seq_length ", batch.seq_length});
    }
    if (batch.layout == Layout::kPacked && n > 0 && length > batch.lengths[n - 1]) {
      return invalid({"lengths[", n, "] is ", length, ", above lengths[", n - 1, "] = ",
                      batch.lengths[n - 1], ", but packed lengths must be sorted, longest first"});
    }
  }
  return {};
}

inline Status check_dropout(const Dropout& dropout) {
  if (!is_finite(dropout.rate) || dropout.rate < 0 || dropout.rate > 1) {
    return invalid({"dropout.rate is ", dropout.rate, ", outside [0, 1]"});
  }
  RNNKIT_RETURN_IF_ERROR(
      check_size("dropout.first_sequence", dropout.first_sequence, 0, INT64_MAX));
  return check_size("dropout.first_step", dropout.first_step, 0, INT64_MAX);
}

template <class T>
Status check_shape(const Config& config, const Batch& batch) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "the scalar must be float or double");
  RNNKIT_RETURN_IF_ERROR(check_config(config));
  RNNKIT_RETURN_IF_ERROR(check_size("seq_length", batch.seq_length, 0, kMaxSeqLength));
  RNNKIT_RETURN_IF_ERROR(check_size("batch_size", batch.batch_size, 0, kMaxBatchSize));
  RNNKIT_RETURN_IF_ERROR(check_enum("layout", batch.layout, Layout::kPacked));
  RNNKIT_RETURN_IF_ERROR(check_addressable(config, batch));
  RNNKIT_RETURN_IF_ERROR(check_lengths(batch));
  RNNKIT_RETURN_IF_ERROR(check_dropout(batch.dropout));
  return check_size("checkpoint_interval", batch.checkpoint_interval, 0, INT64_MAX);
}

inline Status check_pass(const Batch& batch, Pass pass) {
  RNNKIT_RETURN_IF_ERROR(check_enum("pass", pass, Pass::kBackwardWeights));
  const bool is_split = pass == Pass::kBackwardData || pass == Pass::kBackwardWeights;
  if (!is_split || batch.checkpoint_interval == 0) return {};
  return fail(Code::kUnsupported, {"checkpoint_interval is ", batch.checkpoint_interval,
                                   ", but the split backward needs every step saved"});
}

/// The rows of x and y, with any padding.
inline Index stored_rows(const Batch& batch) {
  if (batch.layout != Layout::kPacked || !batch.lengths) return batch.seq_length * batch.batch_size;
  Index rows = 0;
  for (Index n = 0; n < batch.batch_size; ++n) rows += batch.lengths[n];
  return rows;
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
