// A seeded random definition, beside the same equations for the reference.
#pragma once

#include <string>
#include <type_traits>

#include "custom/published.hpp"

namespace rnnkit::test::dual {

/// Takes a state's name as the reference does, and its old value as a CellBuilder does.
template <class Builder, class Value>
void update(Builder& cell, const std::string& name, const Value& old, const Value& next) {
  if constexpr (std::is_same_v<Builder, CellBuilder>) {
    cell.update(old, next);
  } else {
    cell.update(name, next);
  }
}

Published random_cell(unsigned seed);

}  // namespace rnnkit::test::dual
