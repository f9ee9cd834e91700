// A custom cell, from the list of operations that rnnkit/torch/_program.py describes.
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "config.hpp"

namespace native {
namespace {

using rnnkit::Value;
using Node = std::tuple<std::string, std::vector<std::size_t>, Index, std::string, double>;

Value record(rnnkit::CellBuilder& cell, const Node& node, const std::vector<Value>& earlier) {
  static const std::map<std::string, Value (*)(Value)> unary = {
      {"exp", rnnkit::exp},   {"log", rnnkit::log},         {"sqrt", rnnkit::sqrt},
      {"tanh", rnnkit::tanh}, {"sigmoid", rnnkit::sigmoid}, {"softplus", rnnkit::softplus},
      {"sum", rnnkit::sum},   {"detach", rnnkit::detach}};
  static const std::map<std::string, Value (*)(Value, Value)> binary = {
      {"add", rnnkit::operator+ },
       {"subtract", rnnkit::operator- }, {"min", rnnkit::min},
        {"multiply", rnnkit::operator* }, {"divide", rnnkit::operator/ }, {"max", rnnkit::max}};

  const auto& [op, operands, width, name, number] = node;
  std::vector<Value> in;
  in.reserve(operands.size());
  for (const std::size_t operand : operands) in.push_back(earlier.at(operand));
  if (op == "x") return cell.x();
  if (op == "state") return cell.state(name, width);
  if (op == "step_input") return detach(cell.step_input(name, width));
  if (op == "sequence_input") return cell.sequence_input(name, width);
  if (op == "vector") return cell.vector(name, width);
  if (op == "constant") return number;
  if (op == "product") return cell.product(name, in.at(0), width);
  if (op == "slice") return in.at(0).slice(static_cast<Index>(number), width);
  if (op == "concat") return concat(in);
  if (op == "select") return select(in.at(0) <= in.at(1), in.at(2), in.at(3));
  if (op == "layer_norm") return layer_norm(in.at(0), number);
  if (op != "update")
    return in.size() == 1 ? unary.at(op)(in[0]) : binary.at(op)(in.at(0), in.at(1));
  cell.update(in.at(0), in.at(1));
  return {};
}

Cell define_cell(const std::vector<Node>& nodes, Index input_size, Index hidden_size) {
  Cell cell = {{rnnkit::Cell::kCustom, input_size, hidden_size}};
  require(rnnkit::CustomCell::define(cell.defined_for, [&](rnnkit::CellBuilder& builder) {
    std::vector<Value> values;
    values.reserve(nodes.size());
    for (const Node& node : nodes) values.push_back(record(builder, node, values));
  }));
  return cell;
}

}  // namespace

void bind_cell(nb::module_& module) {
  nb::class_<Cell>(module, "Cell").def("__repr__", [](const Cell&) { return "<custom cell>"; });
  module.def("define_cell", define_cell);
}

}  // namespace native
