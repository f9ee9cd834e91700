// What the parts of the forward driver have in common.
#pragma once

#include "rnnkit/detail/job.hpp"
#include "rnnkit/detail/plan.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
struct ForwardArguments {
  const Inputs<T>& inputs;
  const Outputs<T>& outputs;
  const Params<T>* params;              ///< Null if the weights are prepacked.
  const PrepackedLayout<T>* prepacked;  ///< Null if they are not.
  const ReserveLayout<T>* reserve;      ///< Null in inference.
  const ForwardLayout<T>& workspace;
};

/// The ranges of steps that the driver is in.
struct Window {
  Range span;
  Range chunk;
  Range stretch;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
