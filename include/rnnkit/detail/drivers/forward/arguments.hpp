// What the parts of the forward driver have in common.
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
  const Tape<T>* tape;
  const Checkpoints<T>* save_to;      ///< The state at the start of each span goes here,
  const Checkpoints<T>* resume_from;  ///< or comes from here.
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

/// The ranges of steps that the driver is in.
struct Window {
  Range chunk;
  Range stretch;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
