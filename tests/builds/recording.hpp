// Examples and the reference's results for them, in a file. The reference then runs once, and a
// program that checks some other build needs neither it nor GoogleTest. Writer and reader must
// agree on byte order and alignment, as x86-64 and AArch64 do.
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

struct Recording {
  Config config;
  Batch batch;
  std::vector<char> description;
  std::size_t scalar_bytes = 0;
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
    std::size_t count = items.size();
    plain(count);
    items.resize(count);
    if (count > 0) move_bytes(items.data(), count * sizeof items[0]);
  };
  const auto tensors = [&](auto& all) {
    for (LaidOut& tensor : all) {
      plain(tensor.strides);
      list(tensor.values);
    }
  };
  plain(recording.config, recording.batch, recording.scalar_bytes, recording.allowed_errors,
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
