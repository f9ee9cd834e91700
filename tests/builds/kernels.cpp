// The kernels of the build under test, for the scalar that it names.
#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(SCALAR);
