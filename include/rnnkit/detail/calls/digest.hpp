// Digests of a model and of a batch, for stamps. They catch mistakes, not forgery.
#pragma once

#include <cstdint>

#include "rnnkit/batch.hpp"
#include "rnnkit/detail/model/model.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Any change to one value changes it.
class Digest {
 public:
  template <class... Values>
  RNNKIT_INLINE void add(Values... values) {
    (mix(static_cast<std::uint64_t>(values)), ...);
  }

  std::uint64_t value() const { return value_; }

 private:
  void mix(std::uint64_t bits) {
    // Turning and multiplying by an odd number lose nothing, and spread every bit.
    constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
    value_ = ((value_ << 23 | value_ >> 41) ^ bits) * kOdd;
  }

  std::uint64_t value_ = 1;
};

inline std::uint64_t digest(const Model& model) {
  const Config& config = model.config;
  Digest digest;
  digest.add(config.cell, config.input_size, config.hidden_size, config.num_layers,
             config.direction, config.bias, config.projection_size, config.gru_reset_before);
  if (!model.is_general) return digest.value();
  digest.add(config.peephole, config.coupled_gates, bits_of(config.gate_clip),
             bits_of(config.cell_clip_min), bits_of(config.cell_clip_max));
  for (Index direction = 0; direction < model.directions; ++direction) {
    for (int place = 0; place < kMaxActivations; ++place) {
      const Activation activation = resolved_activation(config, direction, place);
      digest.add(activation.kind, bits_of(activation.alpha), bits_of(activation.beta));
    }
  }
  return digest.value();
}

inline std::uint64_t digest(const Batch& batch) {
  const Dropout& dropout = batch.dropout;
  Digest digest;
  digest.add(batch.seq_length, batch.batch_size, batch.layout, batch.checkpoint_interval);
  if (dropout.rate > 0) {
    digest.add(bits_of(dropout.rate), dropout.seed, dropout.first_sequence, dropout.first_step);
  }
  Index packed_row = 0;
  for (Index n = 0; n < batch.batch_size && (batch.lengths || batch.resets); ++n) {
    const Index length = batch.lengths ? batch.lengths[n] : batch.seq_length;
    if (length != batch.seq_length) digest.add(n, length);
    // Each live flag once, in whichever order is simplest, and none in the padding.
    for (Index t = 0; t < length && batch.resets; ++t) {
      const Index row = batch.layout == Layout::kPacked      ? packed_row++
                        : batch.layout == Layout::kTimeMajor ? t * batch.batch_size + n
                                                             : n * batch.seq_length + t;
      if (batch.resets[row] != 0) digest.add(~row);
    }
  }
  return digest.value();
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
