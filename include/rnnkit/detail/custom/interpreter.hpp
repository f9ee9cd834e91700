// The interpreter of a custom cell's functions, compiled for each instruction set as
// plan/kernels.hpp compiles the other kernels.
#pragma once

#include <algorithm>
#include <limits>

#include "rnnkit/detail/cells/program.hpp"
#include "rnnkit/detail/plan/kernels.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

#define RNNKIT_KERNELS "rnnkit/detail/custom/interpreter.inc"
#include "rnnkit/detail/simd/each_target.inc"

template <class T>
Interpreter<T> interpreter_for(Isa isa) {
  return RNNKIT_FOR_ISA(isa, interpret<T>);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
