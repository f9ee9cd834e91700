// The model: which cell, how large, how deep.
//
// The headers use these letters: T steps, N sequences, I input size, H hidden size, L layers,
// D directions, G gates. As a template parameter, T is the scalar: float or double.
#pragma once

#include <cstdint>

namespace rnnkit {

using Index = std::int64_t;

/// The equations are PyTorch's.
enum class Cell { kUnset, kRnnRelu, kRnnTanh, kLstm, kGru };

/// kBidirectional runs both, forward first, and every layer takes the two outputs of the layer
/// below, concatenated. Outputs are always in the time order of the input.
enum class Direction { kForward, kReverse, kBidirectional };

struct Config {
  Cell cell = Cell::kUnset;
  Index input_size = 0;
  Index hidden_size = 0;
  Index num_layers = 1;
  Direction direction = Direction::kForward;
};

/// Larger values are refused with kOverflow.
inline constexpr Index kMaxFeatures = Index{1} << 20;  ///< For I and H.
inline constexpr Index kMaxLayers = Index{1} << 10;

}  // namespace rnnkit
