// Benchmarks of a Stream on small models.
#pragma once

namespace bench {

/// One step a call against one long call and against a fixed-size Eigen cell, and the tail of a
/// step's time.
void register_streams();

}  // namespace bench
