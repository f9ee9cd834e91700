// The headers compile after <windows.h>, and leave its macros as they were.
#include <windows.h>

// As Microsoft's has them. MinGW's standard library turns them off.
#ifndef min
// NOLINTBEGIN(readability-identifier-naming)
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
// NOLINTEND(readability-identifier-naming)
#endif

#include <rnnkit/cells.hpp>
#include <rnnkit/eigen_pool.hpp>
#include <rnnkit/layers.hpp>
#include <rnnkit/rnnkit.hpp>
#include <rnnkit/safetensors.hpp>
#include <rnnkit/scans.hpp>
#include <rnnkit/stream.hpp>
#ifdef _OPENMP
#include <rnnkit/openmp.hpp>
#endif

#if !defined(near) || !defined(far) || !defined(IN) || !defined(OUT) || !defined(interface)
#error "a macro of <windows.h> is gone"
#endif
static_assert(min(1, 2) == 1 && max(1, 2) == 2);

RNNKIT_INSTANTIATE(float);
template class rnnkit::Stream<float>;

// Parentheses keep the macro away from the function for custom cells.
rnnkit::Value larger(rnnkit::Value a, rnnkit::Value b) { return (rnnkit::max)(a, b); }
