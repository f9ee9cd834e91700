// A scan, a batch and all their values, apart from how they lie in memory.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include <rnnkit/scans.hpp>

#include "support/dice.hpp"

namespace rnnkit::test::scans {

/// A vector that takes signed sizes and indices too.
template <class T>
struct List : std::vector<T> {
  using std::vector<T>::vector;
  explicit List(Index count, const T& value = T())
      : std::vector<T>(static_cast<std::size_t>(count), value) {}

  template <class Integer>
  T& operator[](Integer index) {
    return this->data()[index];
  }
  template <class Integer>
  const T& operator[](Integer index) const {
    return this->data()[index];
  }
};

using Layer = std::variant<SelectiveScan, MatrixState, CausalConv>;

/// Row-major. If it has steps, its shape starts with T and N.
struct Tensor {
  List<Index> shape;
  bool has_steps = false;
  List<double> values = {};

  /// The values for each index of the first two axes.
  Index row_size() const;
};

/// By the names of their members in the library's structs.
using Tensors = std::map<std::string, Tensor>;

struct Problem {
  Layer layer;
  Index steps = 0;
  Index sequences = 0;
  Layout layout = Layout::kTimeMajor;
  List<std::int32_t> lengths = {};
  List<std::uint8_t> resets = {}, mask = {};  ///< [T, N], or empty.
  Tensors inputs = {};                        ///< Without those that are absent.
  Tensors output_grads = {};                  ///< Likewise: "y" and "state".

  Index length(Index n) const { return lengths.empty() ? steps : lengths[n]; }
  bool is_real(Index t, Index n) const {
    return t < length(n) && (mask.empty() || mask[t * sequences + n] != 0);
  }
  bool is_reset(Index t, Index n) const {
    return !resets.empty() && resets[t * sequences + n] != 0;
  }
};

/// "y", "final", and "d" before the name of each input. Padding is zero.
using Results = Tensors;

/// Every input that the layer can take, and "y", filled with zeros.
Tensors zeros_for(const Problem& problem);

/// Gives a problem every input and output gradient, with values that a float holds exactly.
void draw_values(Problem& problem, Dice& dice);

/// Any layer, options and batch. It may lack optional inputs.
Problem random_problem(std::uint64_t seed);

std::string describe(const Problem& problem);

}  // namespace rnnkit::test::scans
