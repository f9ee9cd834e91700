// The header of a buffer that one call fills and another reads. It says what the buffer was filled
// for. It catches mistakes, not forgery.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>

#include "rnnkit/detail/plan/plan.hpp"
#include "rnnkit/detail/util/errors.hpp"
#include "rnnkit/detail/util/hash.hpp"
#include "rnnkit/version.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline std::uint64_t hash_activations(const Config& config) {
  Hash hash;
  for (Index direction = 0; direction < 2; ++direction) {
    for (int place = 0; place < kMaxActivations; ++place) {
      const Activation activation = resolved_activation(config, direction, place);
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

/// Of each live flag that is not as `usual`, in whichever order is simplest.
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

class Header {
 public:
  /// What a header and the alignment after it add to a buffer.
  static constexpr std::size_t kRoom = 6 * kLineBytes;

  /// Prepacked weights serve any batch.
  template <class T>
  RNNKIT_INLINE Header(BufferId buffer, const Plan<T>& plan) : magic_(magic_of(buffer)) {
    const Config& config = plan.model.config;
    set<0>(plan.model.precision, RNNKIT_VERSION << 8 | kRevision, sizeof(T), config.cell,
           config.input_size, config.hidden_size, config.num_layers, config.direction, config.bias,
           config.projection_size, config.gru_reset_before, config.peephole, config.coupled_gates,
           bits_of(config.gate_clip), bits_of(config.cell_clip_min), bits_of(config.cell_clip_max),
           plan.is_general ? hash_activations(config) : 0, config.skip_input, config.sum_directions,
           config.custom_cell ? config.custom_cell->hash : 0);
    if (buffer == kPrepacked) return;
    const Batch& batch = plan.batch;
    const Dropout dropout = batch.dropout.rate > 0 ? batch.dropout : Dropout{};
    set<kModelFields>(batch.seq_length, batch.batch_size, batch.layout, hash_lengths(batch),
                      hash_flags(batch, batch.resets, false), bits_of(dropout.rate), dropout.seed,
                      dropout.first_sequence, dropout.first_step, batch.checkpoint_interval,
                      batch.max_rows, hash_flags(batch, batch.mask, true));
  }

  /// Where the contents of a buffer that is to be filled go: on the first cache line after this.
  static std::size_t offset_for(const void* buffer) {
    return kRoom - kLineBytes + static_cast<std::size_t>(gap_to_line(buffer));
  }

  /// Where they are in one that was filled, even if it has since been copied to another alignment.
  static std::size_t offset_in(const void* buffer) {
    return read<std::uint32_t>(static_cast<const std::byte*>(buffer) + offsetof(Header, offset_));
  }

  /// What a buffer says that it was packed in, which may be anything.
  static Precision precision_in(const void* buffer) {
    return static_cast<Precision>(field_in(buffer, 0) & INT32_MAX);
  }

  void write(void* buffer) {
    offset_ = static_cast<std::uint32_t>(offset_for(buffer));
    std::memcpy(buffer, this, sizeof *this);
  }

  /// Checks that a buffer, of at least kRoom bytes, starts with this header.
  RNNKIT_INLINE Status check(const void* buffer, BufferId which) const {
    const std::size_t count = which == kPrepacked ? kModelFields : std::size(kFields);
    std::uint64_t difference = read<std::uint32_t>(buffer) ^ magic_;
    RNNKIT_UNROLL
    for (std::size_t index = 0; index < count; ++index)
      difference |= field_in(buffer, index) ^ fields_[index];
    return difference == 0 && offset_in(buffer) < kRoom ? Status{} : explain(buffer, which);
  }

 private:
  /// Raise it with any change to what a buffer holds, in case the release's number stays. Arm
  /// stores int8 weights in another way, so its buffers have a revision of their own.
  static constexpr std::uint32_t kRevision = 4 + (128 - kInt8Zero);

  static constexpr std::size_t kModelFields = 20;
  // clang-format off
  static constexpr const char* kFields[] = {
      "precision", "version of rnnkit", "scalar type", "config.cell", "config.input_size",
      "config.hidden_size", "config.num_layers", "config.direction", "config.bias",
      "config.projection_size", "config.gru_reset_before", "config.peephole",
      "config.coupled_gates", "config.gate_clip", "config.cell_clip_min", "config.cell_clip_max",
      "config.activations", "config.skip_input", "config.sum_directions", "config.custom_cell",
      "batch.seq_length", "batch.batch_size", "batch.layout", "batch.lengths", "batch.resets",
      "batch.dropout.rate", "batch.dropout.seed", "batch.dropout.first_sequence",
      "batch.dropout.first_step", "batch.checkpoint_interval", "batch.max_rows",
      "batch.mask"};
  // clang-format on

  /// Any number that garbage is unlikely to hold.
  static std::uint32_t magic_of(BufferId buffer) { return 0x524B4200U + buffer; }

  template <std::size_t First, class... Values>
  RNNKIT_INLINE void set(Values... values) {
    static_assert(First + sizeof...(values) == (First == 0 ? kModelFields : std::size(kFields)));
    std::size_t index = First;
    ((fields_[index++] = static_cast<std::uint64_t>(values)), ...);
  }

  static std::uint64_t field_in(const void* buffer, std::size_t index) {
    return read<std::uint64_t>(static_cast<const std::byte*>(buffer) + offsetof(Header, fields_) +
                               index * sizeof(std::uint64_t));
  }

  RNNKIT_COLD Status explain(const void* buffer, BufferId which) const {
    constexpr const char* kFilledBy[] = {"", "forward_training", "backward_data", "prepack"};
    if (read<std::uint32_t>(buffer) != magic_ || offset_in(buffer) >= kRoom)
      return fail(Code::kMismatch, "%s was not filled by %s", kBufferNames[which],
                  kFilledBy[which]);
    // The precision, which a call may take from the buffer, is blamed last.
    std::size_t index = 1;
    while (index < std::size(kFields) && field_in(buffer, index) == fields_[index]) ++index;
    return fail(Code::kMismatch, "%s was made for another %s", kBufferNames[which],
                kFields[index % std::size(kFields)]);
  }

  std::uint32_t magic_;
  std::uint32_t offset_ = 0;
  std::uint64_t fields_[std::size(kFields)] = {};
};

static_assert(sizeof(Header) <= Header::kRoom - kLineBytes);

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
