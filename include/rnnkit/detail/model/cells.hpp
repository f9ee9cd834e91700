// The table of cells: what the drivers need to know of each, but none of its maths.
//
// A cell is a row here and a file of equations in kernels/cells. Its kernels, sizes, parameter
// layout and checks all follow from the two.
#pragma once

#include <iterator>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/base/compiler.hpp"
#include "rnnkit/params.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline constexpr int kMaxGates = 4;
inline constexpr int kMaxActivations = 3;
inline constexpr int kMaxStages = 2;

/// A stage is a product with recurrent weights, and the pointwise function that follows it. A step
/// has only one, unless an option cuts it in two: a projection, or the GRU's reset before.
enum StagePlace { kOnlyStage, kFirstStage, kSecondStage, kStagePlaces };

/// Deltas are the gradients of a step's sums. Sums that are simply added have the same ones.
enum class StageDeltas { kOfInputSums, kOwn };

struct StageTraits {
  Param weights;
  Index first_gate;
  Index gates;
  StageDeltas deltas;
};

/// What passes from step to step besides h through the weights.
enum class Carry { kNothing, kC, kOldH };

struct CellTraits {
  Index gates;
  Gate gate_order[kMaxGates];
  ActivationKind activations[kMaxActivations];  ///< ONNX's f, g and h, as far as it has them.
  Index saved_values;  ///< For each unit and step, besides h. With none, backward is given h.
  Carry carry;
  StageTraits stages[kStagePlaces];

  bool has_c() const { return carry == Carry::kC; }
  bool has_bypass() const { return carry == Carry::kOldH; }
};

/// In the order of Cell, after kUnset. A stage is {weights, first gate, gates, deltas}.
// clang-format off
inline constexpr CellTraits kCells[] = {
    // kRnnRelu
    {1, {Gate::kCandidate}, {ActivationKind::kRelu}, /*saved_values=*/0, Carry::kNothing,
     {{Param::kRecurrentWeight, 0, 1, StageDeltas::kOfInputSums}}},
    // kRnnTanh
    {1, {Gate::kCandidate}, {ActivationKind::kTanh}, /*saved_values=*/0, Carry::kNothing,
     {{Param::kRecurrentWeight, 0, 1, StageDeltas::kOfInputSums}}},
    // kLstm
    {4, {Gate::kInput, Gate::kForget, Gate::kCandidate, Gate::kOutput},
     {ActivationKind::kSigmoid, ActivationKind::kTanh, ActivationKind::kTanh},
     /*saved_values=*/5, Carry::kC,
     {{Param::kRecurrentWeight, 0, 4, StageDeltas::kOfInputSums},
      {Param::kRecurrentWeight, 0, 4, StageDeltas::kOfInputSums},
      {Param::kProjection, 0, 1, StageDeltas::kOwn}}},
    // kGru. In one stage r scales a recurrent sum, so those have their own deltas.
    {3, {Gate::kReset, Gate::kUpdate, Gate::kCandidate},
     {ActivationKind::kSigmoid, ActivationKind::kTanh},
     /*saved_values=*/4, Carry::kOldH,
     {{Param::kRecurrentWeight, 0, 3, StageDeltas::kOwn},
      {Param::kRecurrentWeight, 0, 2, StageDeltas::kOfInputSums},
      {Param::kRecurrentWeight, 2, 1, StageDeltas::kOfInputSums}}},
};
// clang-format on

inline constexpr int kCellCount = static_cast<int>(std::size(kCells));

constexpr int row_of(Cell cell) { return static_cast<int>(cell) - 1; }
constexpr Cell cell_in_row(int row) { return static_cast<Cell>(row + 1); }
constexpr const CellTraits& traits_of(Cell cell) { return kCells[row_of(cell)]; }

/// The gates that an LSTM's peepholes reach, in the order of their weights.
inline constexpr Gate kPeepholeGates[] = {Gate::kInput, Gate::kForget, Gate::kOutput};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
