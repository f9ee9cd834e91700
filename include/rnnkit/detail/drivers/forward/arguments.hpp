// What the forward driver is given, and where in the steps it is.
#pragma once

#include "rnnkit/detail/drivers/job.hpp"
#include "rnnkit/detail/memory/forward_layout.hpp"
#include "rnnkit/detail/memory/reserve_layout.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Plain or prepacked: the other is null.
template <class T>
struct ForwardWeights {
  const Params<T>* params;
  const PrepackedLayout<T>* prepacked = nullptr;
  Multiply<T> multiply = nullptr;  ///< For the precision of the prepacked ones.
};

/// What a forward pass keeps for backward, or takes up again there. All null in inference.
template <class T>
struct Recording {
  const Tape<T>* tape = nullptr;
  const Checkpoints<T>* save_to = nullptr;      ///< The state at the start of each span goes here,
  const Checkpoints<T>* resume_from = nullptr;  ///< or comes from here.
};

template <class T>
struct ForwardArguments {
  ForwardWeights<T> weights;
  const Inputs<T>& inputs;
  const Outputs<T>& outputs;
  const StepRows<T>& lower_h;  ///< It is only written if there is no tape.
  Recording<T> recording;
  const ForwardLayout<T>& workspace;
};

/// The ranges of steps that the driver is in, each inside the one before.
struct Window {
  Range chunk;
  Range stretch;
  Range steps;  ///< Those of one phase.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
