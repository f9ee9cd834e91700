// Between the fields of Python's Config and those of the library's.
#pragma once

#include <string>

#include <rnnkit/cell.hpp>

#include "native.hpp"

namespace native {

/// A custom cell, which Python holds in the `cell` field of a Config.
struct Cell {
  rnnkit::CustomCell owner;
  rnnkit::Config defined_for;
};

rnnkit::Cell cell_named(const std::string& name);

/// The result points into the Cell that the object holds, if it has one.
rnnkit::Config config_from(nb::handle object);

/// The arguments for Python's Config. `cell` owns any custom cell.
nb::dict fields_of(const rnnkit::Config& config, const rnnkit::CustomCell& cell);

}  // namespace native
