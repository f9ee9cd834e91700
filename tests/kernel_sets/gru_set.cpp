#include <rnnkit/rnnkit.hpp>

#include "kernel_sets/sets.hpp"

RNNKIT_INSTANTIATE(float, rnnkit::test::Int16Gru);
