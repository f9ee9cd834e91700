// Converts between rnnkit's flat parameters and oneDNN's tensors.
#pragma once

#include <vector>

#include "shapes.hpp"

namespace bench {

/// The parameters of consecutive layers, or their gradients. Matrices are ldgoi, and the bias ldgo.
struct OnednnParams {
  std::vector<float> w_ih;
  std::vector<float> w_hh;
  std::vector<float> bias;
};

Index onednn_gates(rnnkit::Cell cell);

/// The linear-before-reset GRU has a fourth block: the candidate's recurrent bias.
Index onednn_bias_blocks(rnnkit::Cell cell);

OnednnParams to_onednn(const Shape& shape, Index first_layer, Index layers,
                       const std::vector<float>& flat);

/// Where oneDNN has one bias for two of ours, each of them gets its gradient.
void grads_from_onednn(const Shape& shape, Index first_layer, Index layers,
                       const OnednnParams& grads, std::vector<float>& flat);

}  // namespace bench
