// Runs an example through a Stream.
#pragma once

#include <vector>

#include <rnnkit/stream.hpp>

#include "support/dice.hpp"
#include "support/options.hpp"

namespace rnnkit::test {

using Floats = std::vector<float>;

template <class T>
std::vector<T> converted(const Values& values) {
  return {values.begin(), values.end()};
}

/// From the example's states, in pieces of random length, and in place if x is as wide as y. Every
/// layer reads the side inputs of the first, unless they are kEmpty. Returns y and the last states.
template <class T>
Results feed(Stream<T>& stream, const Example& example, SideRows side_rows, Dice& dice);

/// Opens a stream with the options' target, precision and threads, feeds it, and compares
/// everything with one call: with any side inputs and without. The model must be forward and the
/// batch plain.
void expect_bits_of_one_call(const Example& example, const Options& options, Dice& dice);

/// The same in float and in one narrow precision, on new data and now and then on threads.
void expect_bits_of_one_call(Case problem, Dice& dice);

}  // namespace rnnkit::test
