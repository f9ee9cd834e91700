// Each cell of cells.hpp, beside a reference in the form that its paper has.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "custom/define.hpp"
#include "custom/harness.hpp"

namespace rnnkit::test::dual {

struct Published {
  std::string name;
  Definition definition;
  Reference reference;
};

inline std::ostream& operator<<(std::ostream& out, const Published& cell) {
  return out << cell.name;
}

/// H must be a multiple of 3, for the heads of one of them.
const std::vector<Published>& published_cells();
const Published& published_cell(const std::string& name);

/// The sLSTM as it is without a stabiliser. From states of zero, it has the same h.
void plain_slstm(Step& s);

/// A cell that is defined for some sizes.
struct Defined {
  Defined(const Published& published, const Config& sizes);

  Problem problem(Index steps, Index sequences) const {
    return {config, reference, steps, sequences};
  }

  Config config;
  Reference reference;
};

}  // namespace rnnkit::test::dual
