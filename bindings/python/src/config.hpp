// Between the fields of Python's Config and those of the library's.
#pragma once

#include <string>

#include <rnnkit/cell.hpp>

#include "native.hpp"

namespace native {

/// A custom cell, which Python holds in the `cell` field of a Config.
struct Cell {
  rnnkit::Config defined_for;
};

rnnkit::Cell cell_named(const std::string& name);

rnnkit::Config config_from(nb::handle object);

/// The arguments for Python's Config.
nb::dict fields_of(const rnnkit::Config& config);

}  // namespace native
