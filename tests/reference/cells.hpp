// One step of each cell, in double and plain Eigen, written from PyTorch's equations. Each row of
// a matrix is one sequence. Nothing here is shared with the kernels.
#pragma once

#include <Eigen/Core>

#include "support/case.hpp"

namespace rnnkit::test::reference {

using Array = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The parameters of one direction of one layer, or their gradients. A bias is one row.
struct Weights {
  Array w_ih;
  Array w_hh;
  Array b_ih;
  Array b_hh;
};

/// A state or its gradient. Only the LSTM looks at c; the others carry it along unchanged.
struct CellState {
  Array h;
  Array c;
};

/// All that a step saw and made.
struct Step {
  Array x;
  CellState before;
  Array from_input;   ///< x w_ih' + b_ih
  Array from_hidden;  ///< h w_hh' + b_hh
  CellState after;
};

Step step_forward(Cell cell, const Weights& weights, const Array& x, const CellState& before);

/// Turns `state_grads` from the gradient of the state after the step into that of the state before
/// it, adds to `weight_grads`, and returns the gradient of x.
Array step_backward(Cell cell, const Weights& weights, const Step& step, CellState& state_grads,
                    Weights& weight_grads);

}  // namespace rnnkit::test::reference
