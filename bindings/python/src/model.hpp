// A checked config, with what the calls need to know about its tensors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "native.hpp"

namespace native {

/// One parameter tensor.
struct Tensor {
  std::string name;
  Index layer;
  Index direction;
  rnnkit::Block block;
  rnnkit::Param param;  ///< Only in a built-in cell.
};

struct Model {
  explicit Model(nb::handle python_config);

  /// A hash of separate tensors, for noticing that they have changed. It resists no attacker.
  std::uint64_t hash(const std::vector<Array>& values, bool is_double,
                     const Threads& threads) const;

  rnnkit::Config config;
  Index directions;
  std::size_t param_count;
  std::vector<Tensor> tensors;  ///< Layer by layer, in the order of param_names().
};

}  // namespace native
