// Each public header of 1.0 that the other files do not name still exists.
#include <rnnkit/batch.hpp>
#include <rnnkit/buffers.hpp>
#include <rnnkit/config.hpp>
#include <rnnkit/convert.hpp>
#include <rnnkit/flat_layout.hpp>
#include <rnnkit/formats.hpp>
#include <rnnkit/gates.hpp>
#include <rnnkit/params.hpp>
#include <rnnkit/precision.hpp>
#include <rnnkit/runtime.hpp>
#include <rnnkit/span.hpp>
#include <rnnkit/status.hpp>
#include <rnnkit/tensors.hpp>
#include <rnnkit/version.hpp>
