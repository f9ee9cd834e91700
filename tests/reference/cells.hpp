// One step of each cell, written from PyTorch's and ONNX's equations. Each row of a matrix is one
// sequence.
#pragma once

#include "reference/tape.hpp"

namespace rnnkit::test::reference {

/// The parameters of one direction of one layer. A vector is repeated for each sequence, and one
/// that the model lacks is zero.
struct Weights {
  Var w_ih;
  Var w_hh;
  Var b_ih;
  Var b_hh;
  Var w_hr;
  Var peephole;
};

/// Only the LSTM looks at c; the others carry it along unchanged.
struct CellState {
  Var h;
  Var c;
};

struct Step {
  CellState after;
  /// For each sequence, the least distance of any activation's or clip's argument from a kink.
  Values kink_distances;
};

Step take_step(const Config& config, Index direction, const Weights& weights, Var x,
               const CellState& before);

}  // namespace rnnkit::test::reference
