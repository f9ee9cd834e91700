// The one file of a user's program that compiles the kernels.
#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(float);
