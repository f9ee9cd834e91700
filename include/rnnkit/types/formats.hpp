// The ways in which other libraries store parameters. docs/migrating.md gives every shape.
#pragma once

#include <cstddef>

#include "rnnkit/config.hpp"

namespace rnnkit {

enum class Format {
  kPyTorch,  ///< The tensors of state_dict(), in its order.
  kCudnn,    ///< One flat array: ours.
  kMxnet,    ///< The same, but always with both biases.
  kOnnx,     ///< W, R, B and P for each layer.
  kKeras,    ///< get_weights() for each layer.
  kOneDnn,   ///< The plain ldigo, ldgo and ldio tensors of one primitive for each layer.
  kMiopen,   ///< One flat array.
};

/// A dense, row-major tensor of a format.
struct TensorInfo {
  static constexpr std::size_t kNameCapacity = 48;  ///< With the terminator.
  static constexpr int kMaxRank = 5;

  /// The format's name for it, then "_l" and the layer, then "_reverse" if it holds only the second
  /// direction: "weight_ih_l0_reverse", "W_l1". A flat array is "weights".
  char name[kNameCapacity] = {};
  int rank = 0;
  Index shape[kMaxRank] = {};
  std::size_t count = 0;  ///< The product of the shape.
};

}  // namespace rnnkit
