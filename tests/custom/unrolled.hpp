// A reference for any cell: its step on rows of dual numbers, unrolled one sequence at a time.
#pragma once

#include <string>

#include "custom/rows.hpp"
#include "support/case.hpp"

namespace rnnkit::test::dual {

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

/// Runs the equations once, to learn the case's states and side inputs.
Case case_of(const Config& config, const Equations& equations, const Batch& batch);

struct Unrolled {
  Results values;  ///< y and the last states.
  Results slopes;  ///< Their derivatives along the direction.
};

/// An input that is empty in `direction` does not move.
Unrolled unroll(const Case& problem, const Data& data, const Data& direction = {},
                const Rounding& how = {});

}  // namespace rnnkit::test::dual
