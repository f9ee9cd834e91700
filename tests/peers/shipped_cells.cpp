#include "peers/shipped_cells.hpp"

#include <stdexcept>

#include "rnnkit/cells.hpp"

namespace rnnkit::test {
namespace {

struct Place {
  const char* tensor;
  Index row;
  Index column = 0;
  Index direction = 0;
};

/// `at` has an index for each axis of the peer's tensor.
Place place_of(const std::string& cell, const std::string& name, const std::vector<Index>& at,
               const std::vector<Index>& shape, Index units) {
  if (cell == "slstm") {  // [gate, head, unit], and then the input or the head's own unit.
    const Index unit = at[1] * shape[2] + at[2];
    constexpr const char* kRecurrent[] = {"w_hi", "w_hf", "w_hz", "w_ho"};
    if (name == "W") return {"w_ih", at[0] * units + unit, at[3]};
    if (name == "R") return {kRecurrent[at[0]], unit, at[3]};
    if (name == "b") return {"b_ih", at[0] * units + unit};
  } else if (cell == "augru") {  // [1, 1, input, gate, unit], or without the input.
    if (name == "bias") return {"b_ih", at[2] * units + at[3]};
    if (name == "weights_layer") return {"w_ih", at[3] * units + at[4], at[2]};
    if (name == "weights_iter")
      return {at[3] < 2 ? "w_hh" : "w_hn", at[3] % 2 * units + at[4], at[2]};
  } else if (name == "weight") {  // SRU: [input, direction, unit, matrix].
    constexpr const char* kMatrices[] = {"w_n", "w_ih", "w_ih", "w_x"};
    return {kMatrices[at[3]], (at[3] == 2 ? units : 0) + at[2], at[0], at[1]};
  } else if (name == "weight_c" || name == "bias") {  // [gate, direction, unit]
    return {name == "bias" ? "b_ih" : "v", at[0] * units + at[2], 0, at[1]};
  }
  throw std::invalid_argument("unknown tensor " + name);
}

}  // namespace

bool is_shipped_cell(const std::string& name) {
  return name == "slstm" || name == "sru" || name == "augru";
}

Status define_shipped_cell(Config& config, const nlohmann::json& given) {
  if (given.at("cell") == "slstm")
    return CustomCell::define(config, cells::slstm(given.at("heads")));
  return CustomCell::define(config, given.at("cell") == "sru" ? cells::sru : cells::augru);
}

Places places_of_weights(const Config& config, const nlohmann::json& recorded) {
  const std::string cell = recorded.at("config").at("cell");
  Places places;
  for (const nlohmann::json& theirs : recorded.at("weights")) {
    const std::string name = theirs.at("name");  // It ends in _l and the layer.
    const std::size_t suffix = name.rfind("_l");
    const std::vector<Index> shape = theirs.at("shape");
    std::vector<Index> at(shape.size());
    for (std::size_t& index : places.emplace_back(theirs.at("values").size())) {
      const Place place = place_of(cell, name.substr(0, suffix), at, shape, config.hidden_size);
      const Block block =
          named_block(config, std::stoi(name.substr(suffix + 2)), place.direction, place.tensor);
      if (place.row >= block.rows || place.column >= block.cols)
        throw std::invalid_argument(name + " does not fit " + place.tensor);
      index = static_cast<std::size_t>(block.offset + place.row * block.cols + place.column);
      for (std::size_t axis = at.size(); axis-- > 0;) {
        if (++at[axis] < shape[axis]) break;
        at[axis] = 0;
      }
    }
  }
  return places;
}

}  // namespace rnnkit::test
