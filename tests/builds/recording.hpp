// Examples and the reference's results for them, in a file. The reference then runs once, and a
// program that checks some other build needs neither it nor GoogleTest. Writer and reader must
// agree on byte order, but not on alignment or the size of a pointer.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "support/case.hpp"

namespace rnnkit::test {

/// As in Placement.
struct Strides {
  bool strided;
  Index origin, slab, batch, direction;
};

/// A tensor as it lies in memory, with NaN wherever the library must not read or write.
struct LaidOut {
  Strides strides = {};
  Values values;
};

/// The custom cells that are recorded, by their names in custom/published.cpp.
inline constexpr std::array kShippedCells{"layer_norm_gru", "variational_dropout_lstm", "min_lstm",
                                          "slstm_3_heads"};

struct Recording {
  Config config;
  Index shipped_cell = 0;  ///< Of a custom cell. Its side inputs and further states are absent.
  Batch batch;
  std::vector<char> description;
  std::uint64_t scalar_bytes = 0;
  std::vector<std::int32_t> lengths;
  std::vector<std::uint8_t> resets;
  std::array<LaidOut, kInputCount> inputs;
  std::array<LaidOut, kOutputCount> trained;
  std::array<LaidOut, kOutputCount> inferred;  ///< Without gradients.
  std::array<double, kOutputCount> allowed_errors = {};
  std::array<Values, kHalves.size()> rounded_params;  ///< To each of kHalves.
  double allowed_int8_error = 0;
};

/// Passes each part to `move_bytes(address, size)`, which either writes or reads it.
template <class MoveBytes>
void transfer(Recording& recording, const MoveBytes& move_bytes) {
  const auto plain = [&](auto&... values) { (move_bytes(&values, sizeof values), ...); };
  const auto list = [&](auto& items) {
    std::uint64_t count = items.size();
    plain(count);
    items.resize(static_cast<std::size_t>(count));
    if (count > 0) move_bytes(items.data(), items.size() * sizeof items[0]);
  };
  const auto tensors = [&](auto& all) {
    for (LaidOut& tensor : all) {
      Strides& strides = tensor.strides;
      plain(strides.strided, strides.origin, strides.slab, strides.batch, strides.direction);
      list(tensor.values);
    }
  };
  // The binding stops compiling when Config gains a member.
  auto& [cell, inputs, units, layers, direction, bias, projection, peephole, coupled, reset_before,
         gate_clip, clip_min, clip_max, activations, precision, skip_input, sum_directions,
         custom_cell] = recording.config;
  plain(cell, inputs, units, layers, direction, bias, projection, peephole, coupled, reset_before,
        gate_clip, clip_min, clip_max, precision, skip_input, sum_directions);
  for (auto& of_direction : activations) {
    for (Activation& activation : of_direction)
      plain(activation.kind, activation.alpha, activation.beta);
  }
  Batch& batch = recording.batch;
  std::uint64_t seed = batch.dropout.seed;
  plain(batch.seq_length, batch.batch_size, batch.layout, batch.dropout.rate, seed,
        batch.dropout.first_sequence, batch.dropout.first_step, batch.checkpoint_interval,
        batch.max_rows);
  batch.dropout.seed = seed;
  plain(recording.shipped_cell, recording.scalar_bytes, recording.allowed_errors,
        recording.allowed_int8_error);
  for (Values& params : recording.rounded_params) list(params);
  list(recording.description);
  list(recording.lengths);
  list(recording.resets);
  tensors(recording.inputs);
  tensors(recording.trained);
  tensors(recording.inferred);
}

}  // namespace rnnkit::test
