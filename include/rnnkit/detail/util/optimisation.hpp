// The message that a file gets if it compiles kernels without optimisation.
//
// A pragma would also reach every file that only includes a header, and a deprecation is silent in
// a system header. These two forms come once, only with the kernels, and -Werror leaves them alone.
#pragma once

#include <type_traits>

#include "rnnkit/detail/util/compiler.hpp"

#define RNNKIT_UNOPTIMISED                                                                   \
  "rnnkit: this file compiles kernels without optimisation, so they are many times slower. " \
  "Give it -O2, also in a debug build: see Compile the kernels once, in docs/installing.md."

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

#if defined(__OPTIMIZE__) || !RNNKIT_GNU_EXTENSIONS
template <class Void>
void warn_once() {}
#elif defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic warning "-Wuser-defined-warnings"
#pragma clang diagnostic ignored "-Wgcc-compat"
template <class Void>
void unoptimised() __attribute__((diagnose_if(true, RNNKIT_UNOPTIMISED, "warning"))) {}

template <class Void>
void warn_once() {
  unoptimised<Void>();
}
#pragma clang diagnostic pop
#else
template <class Void>
void warn_once() {
  asm(".warning \"" RNNKIT_UNOPTIMISED "\"");
}
#endif

/// For a template that brings in kernels, which passes one of its own parameters.
template <class Dependent>
void warn_if_unoptimised() {
  warn_once<std::conditional_t<true, void, Dependent>>();
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
