// Running a Problem through a Stream.
#pragma once

#include "custom/harness.hpp"
#include "support/stream.hpp"

namespace rnnkit::test::dual {

using Floats = std::vector<float>;

inline Floats floats(const Values& values) { return {values.begin(), values.end()}; }

/// Calls visit(name, value) for the values of each state, in the order of a dense tensor.
template <class Visit>
void visit_states(Stream<float>& stream, const Problem& problem, const Visit& visit) {
  for (std::size_t which = 0; which < problem.states.size(); ++which) {
    for (Index row = 0; row < problem.config.num_layers * problem.sequences; ++row) {
      const Span<float> state =
          stream.state(static_cast<Index>(which), row / problem.sequences, row % problem.sequences);
      ASSERT_EQ(static_cast<Index>(state.count), problem.states[which].width);
      for (std::size_t unit = 0; unit < state.count; ++unit)
        visit(state_name(which), state.data[unit]);
    }
  }
}

/// From the data's states, in pieces of random lengths. Returns y and the last states.
Tensors feed(Stream<float>& stream, const Problem& problem, const Data& data, Dice& dice,
             bool has_side_inputs = true);

/// In float and in one narrow precision, for a forward model and a plain batch.
void expect_bits_of_one_call(const Problem& problem, Dice& dice);

}  // namespace rnnkit::test::dual
