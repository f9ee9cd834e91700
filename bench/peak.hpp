// The machine's arithmetic limit, against which a kernel's speed is judged.
#pragma once

namespace bench {

/// Operations a second that `threads` threads reach on nothing but float multiply-adds in the
/// widest registers. Takes some tens of milliseconds. Clock speeds drift, so measure it right
/// beside whatever it is compared with.
double measure_peak_flops(int threads);

}  // namespace bench
