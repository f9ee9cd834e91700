// The kernels, in a file of their own so that they compile alongside PyTorch's slow headers.
#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(float);
RNNKIT_INSTANTIATE(double);
