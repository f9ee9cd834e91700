// The library's dropout masks, as a caller can see them.
#pragma once

#include "support/options.hpp"

namespace rnnkit::test {

/// The factors, [T, N, width], that the output of `layer` is multiplied by. They are the y of a
/// model whose `layer` puts out ones and whose next and last layer copies its input. Only the
/// batch's sizes and dropout count.
Values probe_dropout(const Batch& batch, Index layer, Index width,
                     const Target& target = {Isa::kPortable, Scalar::kDouble});

Masks masks_of(const Case& problem);

}  // namespace rnnkit::test
