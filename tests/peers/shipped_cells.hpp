// The cells of cells.hpp that a peer also has, and where that peer's weights go.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <rnnkit/cell.hpp>

namespace rnnkit::test {

bool is_shipped_cell(const std::string& name);

/// `given` is the config of a recorded case.
Status define_shipped_cell(Config& config, const nlohmann::json& given);

/// For each value of each of a case's weights, its index in the flat array.
using Places = std::vector<std::vector<std::size_t>>;

Places places_of_weights(const Config& config, const nlohmann::json& recorded);

}  // namespace rnnkit::test
