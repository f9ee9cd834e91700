// CustomCell::define behind a function, so that only one source compiles the interpreter.
#pragma once

#include <functional>

#include <rnnkit/cell.hpp>

namespace rnnkit::test {

using Definition = std::function<void(CellBuilder&)>;

Status define(Config& config, const Definition& definition);

}  // namespace rnnkit::test
