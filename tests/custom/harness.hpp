// Running a Problem through the library in any way.
#pragma once

#include <functional>

#include <gtest/gtest.h>

#include "custom/unrolled.hpp"
#include "support/dice.hpp"
#include "support/memory.hpp"

namespace rnnkit::test::dual {

struct Data {
  Tensors inputs;
  Tensors output_grads;  ///< By the names of the outputs.
};

/// Both give values that float holds exactly.
Values random_values(std::size_t count, double bound, Dice& dice);
Data random_data(const Problem& problem, Dice& dice);

/// Gives every layer and direction the side inputs of the first.
Data with_shared_side_inputs(const Problem& problem, Data data);

/// Draws lengths, resets, a mask and dropout, each with a chance of being left out.
void draw_batch(Problem& problem, Dice& dice);

/// What a call is given of each side input: all of it, its first layer direction, or nothing.
enum class SideRows { kAll, kShared, kEmpty };

/// Takes a call into the library, and must make it once.
using Observer = std::function<void(const std::function<void()>&)>;

/// A way to put a problem to the library. Only the first three, and side_rows, may change a bit of
/// the result.
struct How {
  bool is_float = false;
  Precision precision = Precision::kFull;
  Isa isa = Isa::kBest;
  Pass pass = Pass::kBackward;  ///< kBackwardData stands for the split form.
  int threads = 1;
  Layout layout = Layout::kTimeMajor;
  Index checkpoint_interval = 0;
  bool has_separate_params = false;  ///< Only for a custom cell.
  SideRows side_rows = SideRows::kAll;
  Observer observe = {};  ///< With one, the tasks of several threads run on the caller's.
  Guard guard = Guard::kNone;
  bool has_max_rows = false;  ///< It may move the last bits of the parameters' gradient.
};

std::ostream& operator<<(std::ostream& out, const How& how);

/// The same scalar, precision and instruction set, and any of the rest that the problem allows.
How any_other_way(const Problem& problem, How how, Dice& dice);

/// The outputs; and after a backward pass, each input's gradient under "d" and its name. Padding
/// and buffers are NaN beforehand. With a request, only `wanted` is asked for, and starts from 1.
Tensors run(const Problem& problem, const Data& data, const How& how,
            const std::string& wanted = "", GradReq request = GradReq::kWrite);

}  // namespace rnnkit::test::dual
