// The one file of a user's program that compiles the kernels.
#include <rnnkit/rnnkit.hpp>

RNNKIT_INSTANTIATE(
    float,
    rnnkit::KernelSet<rnnkit::Cell::kLstm, rnnkit::Precision::kFull, rnnkit::Isa::kPortable>);
