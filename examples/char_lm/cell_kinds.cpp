#include "cell_kinds.hpp"

#include <numeric>
#include <stdexcept>

#include <rnnkit/cells.hpp>
#include <rnnkit/safetensors.hpp>

#include "errors.hpp"

namespace char_lm {
namespace {

namespace cells = rnnkit::cells;
using rnnkit::Cell;

/// With four heads, or as many of those as divide the units.
void slstm(rnnkit::CellBuilder& cell) { cells::slstm(std::gcd(cell.hidden_size(), 4))(cell); }

constexpr CellKind kCells[] = {
    {"lstm", Cell::kLstm},
    {"gru", Cell::kGru},
    {"tanh", Cell::kRnnTanh},
    {"relu", Cell::kRnnRelu},
    {"custom_lstm", Cell::kCustom, cells::lstm},
    {"custom_gru", Cell::kCustom, cells::gru},
    {"layer_norm_lstm", Cell::kCustom, cells::layer_norm_lstm},
    {"layer_norm_gru", Cell::kCustom, cells::layer_norm_gru},
    {"zoneout_lstm", Cell::kCustom, cells::zoneout_lstm, 2, Masks::kZoneout},
    {"variational_dropout_lstm", Cell::kCustom, cells::variational_dropout_lstm, 2,
     Masks::kVariational},
    {"min_gru", Cell::kCustom, cells::min_gru},
    {"min_lstm", Cell::kCustom, cells::min_lstm},
    {"sru", Cell::kCustom, cells::sru},
    {"indrnn", Cell::kCustom, cells::indrnn},
    {"ligru", Cell::kCustom, cells::ligru},
    {"slstm", Cell::kCustom, slstm, 4}};

}  // namespace

std::vector<std::string> cell_names() {
  std::vector<std::string> names;
  for (const CellKind& kind : kCells) names.emplace_back(kind.name);
  return names;
}

const CellKind& find_cell(const std::string& name) {
  for (const CellKind& kind : kCells) {
    if (kind.name == name) return kind;
  }
  throw std::runtime_error("the cell is not one that the demo has");
}

const CellKind& find_cell(Cell built_in) {
  for (const CellKind& kind : kCells) {
    if (kind.cell == built_in && !kind.definition) return kind;
  }
  throw std::runtime_error("a custom cell must be named");
}

Layers::Layers(const CellKind& cell, const rnnkit::Config& sizes) : config(sizes), kind(&cell) {
  config.cell = cell.cell;
  if (cell.definition) throw_if_failed(rnnkit::CustomCell::define(config, cell.definition));
}

Layers Layers::load(const std::string& path, const std::string& prefix,
                    const std::function<std::string()>& custom_name, std::vector<float>& flat) {
  Layers layers;
  throw_if_failed(rnnkit::load_model(path, layers.config, rnnkit::CustomCell{}, flat, {prefix}));
  const Cell cell = layers.config.cell;
  layers.kind = cell == Cell::kCustom ? &find_cell(custom_name()) : &find_cell(cell);
  return layers;
}

}  // namespace char_lm
