// The models and batches whose results release 1.0 recorded.
#pragma once

#include <string>
#include <vector>

#include "support/case.hpp"

namespace rnnkit::test {

struct NamedCase : Case {
  std::string name;
};

/// Each cell and each option. Their inputs and results are stored.
std::vector<NamedCase> recorded_cases();

}  // namespace rnnkit::test
