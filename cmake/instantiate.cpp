// The kernels for the scalar that the build names, which the tests, benchmarks and examples link.
#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(SCALAR);
