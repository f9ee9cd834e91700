// Where the elements of a canonical tensor lie in the memory that the library is given.
#pragma once

#include <vector>

#include "support/case.hpp"

namespace rnnkit::test {

/// Elements that are side by side in both forms.
struct Run {
  Index canonical;
  Index stored;
  Index count;
  bool is_padding = false;
};

/// Offsets and strides count elements. Whatever no run covers is a gap.
struct Placement {
  std::vector<Run> runs;  ///< Packed rows have no padding, and so no runs for it.
  Index size = 0;
  bool strided = false;
  Index origin = 0;
  Index slab_stride = 0;  ///< From step to step, or from layer to layer.
  Index batch_stride = 0;
  Index direction_stride = 0;
};

/// Places a tensor that has the shape of `like`, with a run for each parameter tensor. Seed 0 makes
/// it dense, in the batch's layout. Any other sets the parameter tensors apart, and draws for the
/// rest the order of the axes, their gaps and their signs. A side input is always dense.
Placement place(const Case& problem, Input like, unsigned seed);

/// The resets or the mask in the batch's layout. Resets that are set in the padding must not count.
std::vector<std::uint8_t> stored_flags(const Case& problem, const std::vector<std::uint8_t>& flags,
                                       bool set_padding);

}  // namespace rnnkit::test
