// The one copy of the kernels that the tests, benchmarks and examples link.
#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(float);
RNNKIT_INSTANTIATE(double);
