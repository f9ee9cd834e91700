// The kernels for the scalar that the build names.
#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(SCALAR);
