// Each cell of cells.hpp, beside a reference in the form that its paper has.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include <rnnkit/cell.hpp>

#include "custom/unrolled.hpp"

namespace rnnkit::test {
using Definition = std::function<void(CellBuilder&)>;
}  // namespace rnnkit::test

namespace rnnkit::test::dual {

struct Published {
  std::string name;
  Definition definition;
  Equations equations;
};

inline std::ostream& operator<<(std::ostream& out, const Published& cell) {
  return out << cell.name;
}

/// H must be a multiple of 3, for the heads of one of them.
const std::vector<Published>& published_cells();
const Published& published_cell(const std::string& name);

/// The sLSTM as it is without a stabiliser. From states of zero, it has the same h.
void plain_slstm(Step& s);

/// Defines the cell for these sizes.
Case case_of(const Published& cell, Config sizes, const Batch& batch = {});

}  // namespace rnnkit::test::dual
