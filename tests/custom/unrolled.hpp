// A reference for any cell: its step on rows of dual numbers, unrolled one sequence at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <rnnkit/api.hpp>

#include "custom/rows.hpp"

namespace rnnkit::test::dual {

using Values = std::vector<double>;

/// Dense and time-major. The inputs are "params", "x", "state0" and so on, and each side input by
/// its name, with rows for every layer and direction. The outputs are "y", "state0" and so on.
using Tensors = std::map<std::string, Values>;

std::string state_name(std::size_t state);

/// What a reference's step is given. Its words are those of CellBuilder.
class Step {
 public:
  virtual ~Step() = default;
  virtual Index hidden_size() const = 0;
  virtual Index layer() const = 0;
  virtual Row x() const = 0;
  virtual Row state(const std::string& name, Index width) = 0;
  virtual void update(const std::string& name, const Row& next) = 0;
  virtual Row step_input(const std::string& name, Index width) = 0;
  virtual Row sequence_input(const std::string& name, Index width) = 0;
  virtual Row vector(const std::string& name, Index width) = 0;
  virtual Row product(const std::string& name, const Row& operand, Index rows, Index blocks) = 0;

  Row product(const std::string& name, const Row& operand, Index rows) {
    return product(name, operand, rows, 1);
  }
};

using Reference = std::function<void(Step&)>;

struct Declared {
  std::string name;
  Index width;
  bool is_per_sequence = false;
};

struct Problem {
  /// Runs the reference once, to learn its states and side inputs.
  Problem(const Config& model, Reference step, Index seq_length, Index batch_size);

  Index directions() const { return config.direction == Direction::kBidirectional ? 2 : 1; }
  Index y_width() const { return states[0].width * (config.sum_directions ? 1 : directions()); }
  Index length(Index sequence) const;
  bool is_live(Index time, Index sequence) const;

  Config config;
  Reference reference;
  Index steps;
  Index sequences;
  std::vector<Declared> states;
  std::vector<Declared> side_inputs;
  // Each may be empty. The flags are [T, N].
  std::vector<std::int32_t> lengths;
  std::vector<std::uint8_t> resets;
  std::vector<std::uint8_t> mask;
  Dropout dropout;
};

struct Unrolled {
  Tensors values;
  Tensors slopes;  ///< Their derivatives along the direction.
};

/// An input that `direction` lacks does not move.
Unrolled unroll(const Problem& problem, const Tensors& inputs, const Tensors& direction = {},
                const Rounding& how = {});

}  // namespace rnnkit::test::dual
