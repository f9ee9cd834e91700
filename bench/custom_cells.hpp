// Custom cells against the built-in ones.
#pragma once

#include <vector>

#include <rnnkit/cell.hpp>

#include "shapes.hpp"

namespace bench {

/// The cell lives as long as the program.
Shape with_custom_cell(Shape shape, void (*definition)(rnnkit::CellBuilder&));

/// Registers custom/CELL/MODE/H/N/THREADS.
void register_custom_cells(const std::vector<int>& thread_counts);

}  // namespace bench
