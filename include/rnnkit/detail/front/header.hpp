// The header of a buffer that one call fills and another reads. It says what the buffer was filled
// for. It catches mistakes, not forgery.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "rnnkit/detail/plan/plan.hpp"
#include "rnnkit/detail/util/errors.hpp"
#include "rnnkit/detail/util/hash.hpp"
#include "rnnkit/version.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline std::uint64_t hash_activations(const Config& config) {
  Hash hash;
  for (Index direction = 0; direction < 2; ++direction) {
    for (int which = 0; which < kMaxActivations; ++which) {
      const Activation activation = resolved_activation(config, direction, which);
      hash.add(activation.kind, bits_of(activation.alpha), bits_of(activation.beta));
    }
  }
  return hash.value();
}

inline std::uint64_t hash_lengths(const Batch& batch) {
  Hash hash;
  for (Index n = 0; n < batch.batch_size && batch.lengths; ++n) {
    if (batch.lengths[n] != batch.seq_length) hash.add(n, batch.lengths[n]);
  }
  return hash.value();
}

/// Hashes the row of each live flag that is not as `usual`.
inline std::uint64_t hash_flags(const Batch& batch, const std::uint8_t* flags, bool usual) {
  Hash hash;
  Index packed_row = 0;
  for (Index n = 0; n < batch.batch_size && flags; ++n) {
    for (Index t = 0; t < length_of(batch, n); ++t) {
      const Index row = batch.layout == Layout::kPacked ? packed_row++ : padded_row(batch, t, n);
      if ((flags[row] != 0) != usual) hash.add(row);
    }
  }
  return hash.value();
}

/// The fields that say which rows a batch has.
template <class Visit>
RNNKIT_INLINE void for_each_row_field(const Batch& batch, const Visit& visit) {
  visit("batch.", "seq_length", static_cast<std::uint64_t>(batch.seq_length));
  visit("batch.", "batch_size", static_cast<std::uint64_t>(batch.batch_size));
  visit("batch.", "layout", static_cast<std::uint64_t>(batch.layout));
  visit("batch.", "lengths", hash_lengths(batch));
  visit("batch.", "resets", hash_flags(batch, batch.resets, false));
  visit("batch.", "max_rows", static_cast<std::uint64_t>(batch.max_rows));
  visit("batch.", "mask", hash_flags(batch, batch.mask, true));
}

/// Word 0 says which buffer this is and where its contents start. Up to 39 fields follow, for each
/// of which for_each_header_field(which, plan, visit) calls visit(group, name, value).
class Header {
 public:
  /// What a header and the alignment after it add to a buffer.
  static constexpr Index kBytes = 6 * kLineBytes;

  /// Raise the lowest byte with any change to what a buffer holds, in case the release's number
  /// stays. Arm stores int8 weights in another way, so its buffers have a revision of their own.
  static constexpr std::uint64_t kVersion = RNNKIT_VERSION << 8 | (7 + (128 - kInt8Zero));

  /// Where the contents of a buffer that is to be filled go: on the first cache line after this.
  static Index offset_for(const void* buffer) { return kBytes - kLineBytes + gap_to_line(buffer); }

  /// Where the contents of a filled buffer are, even if it has been copied to another alignment.
  static Index offset_in(const void* buffer) { return static_cast<Index>(word(buffer, 0) >> 32U); }

  /// Whether a buffer of at least kBytes was filled as this kind.
  static bool is_in(const void* buffer, BufferId which) {
    return (word(buffer, 0) & UINT32_MAX) == magic_of(which) && offset_in(buffer) < kBytes;
  }

  /// What a filled buffer says that it was packed in.
  static Precision precision_in(const void* buffer) {
    return static_cast<Precision>(word(buffer, 1) & INT32_MAX);
  }

  template <class AnyPlan>
  static void write(void* buffer, BufferId which, const AnyPlan& plan) {
    const auto put = [&buffer](std::uint64_t value) {
      std::memcpy(buffer, &value, sizeof value);
      buffer = static_cast<std::byte*>(buffer) + sizeof value;
    };
    put(static_cast<std::uint64_t>(offset_for(buffer)) << 32U | magic_of(which));
    for_each_header_field(
        which, plan,
        [&](const char* /*group*/, const char* /*name*/, std::uint64_t value) { put(value); });
  }

  /// Checks that a buffer of at least kBytes was filled for this plan.
  template <class AnyPlan>
  static Status check(const void* buffer, BufferId which, const AnyPlan& plan) {
    std::uint64_t difference = 0;
    Index index = 0;
    for_each_header_field(which, plan,
                          [&](const char* /*group*/, const char* /*name*/, std::uint64_t value) {
                            difference |= word(buffer, ++index) ^ value;
                          });
    return difference == 0 && is_in(buffer, which) ? Status{} : explain(buffer, which, plan);
  }

 private:
  /// Any number that garbage is unlikely to hold.
  static std::uint32_t magic_of(BufferId which) { return 0x524B4200U + which; }

  static std::uint64_t word(const void* buffer, Index index) {
    return read<std::uint64_t>(static_cast<const std::byte*>(buffer) + index * 8);
  }

  template <class AnyPlan>
  RNNKIT_COLD static Status explain(const void* buffer, BufferId which, const AnyPlan& plan) {
    constexpr const char* kFilledBy[] = {"", "forward_training", "backward_data", "prepack"};
    if (!is_in(buffer, which))
      return fail(Code::kMismatch, "%s was not filled by %s", kBufferNames[which],
                  kFilledBy[which]);
    // The first field is blamed only if no other differs: a call may take its precision from there.
    Status blame;
    Index index = 0, blamed = 0;
    for_each_header_field(which, plan,
                          [&](const char* group, const char* name, std::uint64_t value) {
                            if (word(buffer, ++index) == value || blamed > 1) return;
                            blamed = index;
                            blame = fail(Code::kMismatch, "%s was made for another %s%s",
                                         kBufferNames[which], group, name);
                          });
    return blame;
  }
};

/// The fields of a recurrent call's Header.
template <class T, class Visit>
RNNKIT_INLINE void for_each_header_field(BufferId which, const Plan<T>& plan, const Visit& visit) {
  const auto field = [&]([[maybe_unused]] const char* group, [[maybe_unused]] const char* name,
                         const auto& value) {
    using Value = std::remove_const_t<std::remove_reference_t<decltype(value)>>;
    if constexpr (std::is_array_v<Value>) {
      visit(group, name, plan.has_options ? hash_activations(plan.model.config) : 0);
    } else if constexpr (std::is_same_v<Value, double>) {
      visit(group, name, bits_of(value));
    } else if constexpr (!std::is_same_v<Value, Precision>) {  // The config's is only a default.
      visit(group, name, static_cast<std::uint64_t>(value));
    }
  };
  const Config& config = plan.model.config;
  field("", "precision", static_cast<int>(plan.model.precision));  // First, for precision_in().
  field("", "version of rnnkit", Header::kVersion);
  field("", "scalar type", sizeof(T));
  for_each_field(config,
                 [&](const char* name, const auto& value) { field("config.", name, value); });
  field("config.", "custom_cell", config.custom_cell ? config.custom_cell->hash : 0);
  if (which == kPrepacked) {  // Such weights serve any batch.
    return field("", "kind of CPU",
                 plan.model.precision == Precision::kInt8 && cpu_has(kCpuInt8Matrices));
  }
  const Batch& batch = plan.batch;
  const Dropout dropout = batch.dropout.rate > 0 ? batch.dropout : Dropout{};
  for_each_row_field(batch, visit);
  field("batch.", "dropout.rate", dropout.rate);
  field("batch.", "dropout.seed", dropout.seed);
  field("batch.", "dropout.first_sequence", dropout.first_sequence);
  field("batch.", "dropout.first_step", dropout.first_step);
  field("batch.", "checkpoint_interval", batch.checkpoint_interval);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
