// What Stream::open takes besides the model.
#pragma once

#include "rnnkit/config.hpp"
#include "rnnkit/types/runtime.hpp"

namespace rnnkit {

struct StreamOptions {
  Index sequences = 1;   ///< N. They take their steps together.
  Runtime runtime = {};  ///< Its executor must outlive the stream and its copies.
  /// Sigmoid and tanh are within 2e-6 rather than a few ulp, which shortens a small model's step.
  /// The bits are then not those of forward_inference, but still do not depend on how steps are
  /// cut.
  bool fast_activations = false;
};

}  // namespace rnnkit
