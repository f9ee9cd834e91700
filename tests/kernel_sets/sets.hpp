#pragma once

#include <rnnkit/api.hpp>

namespace rnnkit::test {

using Int16Gru = KernelSet<Precision::kInt16, Isa::kPortable, Cell::kGru>;
/// Each CPU lacks one of its instruction sets, and the oldest lack both.
using WideLstm = KernelSet<Cell::kLstm, Precision::kFull, Isa::kAvx2, Isa::kNeon>;

}  // namespace rnnkit::test
