// The machine's arithmetic limit, against which a kernel's speed is judged.
#pragma once

#include <rnnkit/api.hpp>

namespace bench {

/// Operations a second that `threads` threads reach on nothing but float multiply-adds in registers
/// of the given instruction set. Takes some tens of milliseconds. Clock speeds drift, so measure
/// it right beside whatever it is compared with.
double measure_peak_flops(rnnkit::Isa isa, int threads);

}  // namespace bench
