// The selective scan, the matrix state and the causal convolution.
#pragma once

namespace bench {

/// scan/LAYER/CONTEST gives the first side's `us/token`, and its time over the second's as `ratio`:
///
///   training     training forward and backward; inference
///   two-threads  inference on two threads; on one
///   two-threads-training   likewise, for training
///   one-step     a step that updates the state in place; negating the state in place
///   one-step-copy          that step; copying the state
void register_scans();

}  // namespace bench
