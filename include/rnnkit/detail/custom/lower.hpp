// From a graph to forward expressions. Dead nodes are dropped, a vector that is added to a product
// becomes its bias, a multiplication joins the sum that takes it, and a block-diagonal product
// becomes one product for each block.
#pragma once

#include <map>
#include <set>
#include <string>

#include "rnnkit/detail/custom/expressions.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

class Lowering {
 public:
  /// The layer will point into the graph. It gets a stage for each product, in no useful order.
  Lowering(const Graph& graph, Layer& layer)
      : graph_(graph), nodes_(graph.nodes()), layer_(layer), exprs_(layer.exprs) {}

  void run() {
    for (Index index = 0; index < nodes_.count(); ++index) find_fusions(index);
    for (Index index = 0; index < nodes_.count(); ++index) declare(index);
    for (Index index = 0; index < nodes_.count(); ++index) {
      if (uses_[index] > 0 && expr_[index] == kNone && !is_fused(index))
        expr_[index] = lower(index);
    }
    for (Index index = 0; index < nodes_.count(); ++index) {
      if (nodes_[index].op != Op::kState) continue;
      layer_.new_states.push_back(
          exprs_.widened(expr_[graph_.update_of(index)], nodes_[index].width));
    }
  }

 private:
  bool is_fused(Index node) const { return fused_.count(node) > 0; }

  /// Whether only a sum of this width takes the node, which is such an operation.
  bool is_only_in_sum(Index node, Op op, Index width) const {
    return nodes_[node].op == op && uses_[node] == 1 && nodes_[node].width == width;
  }

  /// A product without a bias among the addends of a sum, or kNone.
  Index product_in(Index node, Index width) const {
    if (is_only_in_sum(node, Op::kProduct, width)) return partner_[node] == kNone ? node : kNone;
    if (!is_only_in_sum(node, Op::kAdd, width)) return kNone;
    const Index second = product_in(nodes_[node].operands[1], width);
    return second != kNone ? second : product_in(nodes_[node].operands[0], width);
  }

  void find_fusions(Index index) {
    const Node& node = nodes_[index];
    is_recurrent_[index] = node.op == Op::kState;
    for (const Index operand : node.operands) is_recurrent_[index] |= is_recurrent_[operand];
    if (node.op != Op::kAdd || uses_[index] == 0) return;
    for (const Op op : {Op::kVector, Op::kMultiply}) {
      for (Index side = 0; side < 2 && partner_[index] == kNone; ++side) {
        const Index operand = node.operands[side];
        if (!is_only_in_sum(operand, op, node.width)) continue;
        if (op == Op::kVector) {
          const Index product = product_in(node.operands[1 - side], node.width);
          if (product == kNone) continue;
          partner_[product] = operand;
        } else if (is_recurrent_[operand] != is_recurrent_[index]) {
          continue;  // It is better out of the time loop.
        }
        partner_[index] = operand;
        fused_.insert(operand);
      }
    }
  }

  /// Gives a Place to whatever has a name, and to x.
  void declare(Index index) {
    const Node& node = nodes_[index];
    CellSpec& spec = layer_.spec;
    const char* const name = node.name.c_str();
    Index& expr = expr_[index];
    if (node.op == Op::kX) {
      spec.x_width = node.width;
      expr = layer_.x = exprs_.at({Space::kX, 0}, node.width);
    } else if (node.op == Op::kState) {
      const Space space = spec.states.size() == 0 ? Space::kOldH : Space::kStates;
      layer_.old_states.push_back(expr = exprs_.at({space, spec.state_width}, node.width));
      spec.add_state(node.width);
    } else if (node.op == Op::kStepInput || node.op == Op::kSequenceInput) {
      const Index column = CellSpec::grow(spec.side_width, spec.padded(node.width));
      const double absent = is_nan(node.activation.alpha) ? 0 : node.activation.alpha;
      layer_.side_inputs.push_back(
          {name, node.width, node.op == Op::kSequenceInput, absent, column, kNone});
      layer_.side_exprs.push_back(expr = exprs_.at({Space::kSideInputs, column}, node.width));
    } else if (node.op == Op::kVector) {
      add_param(node, is_fused(index) ? ParamKind::kBias : ParamKind::kVector, 1);
      if (is_fused(index)) return;
      const Index column = CellSpec::grow(spec.vector_width, node.width);
      layer_.vectors.push_back(expr = exprs_.at({Space::kVectors, column}, node.width));
    } else if (node.op == Op::kProduct) {
      add_param(node, ParamKind::kMatrix, nodes_[node.operands[0]].width / node.number);
    }
  }

  void add_param(const Node& node, ParamKind kind, Index columns) {
    if (!params_.emplace(node.name, layer_.params.count()).second) return;
    const double& initial = node.activation.alpha;
    layer_.params.push_back({node.name.c_str(), kind, node.width, columns,
                             layer_.spec.add_param(kind, node.width * columns), nullptr,
                             kind == ParamKind::kMatrix || is_nan(initial) ? nullptr : &initial,
                             kNone, Place{}});
  }

  Index lower(Index index) {
    const Node& node = nodes_[index];
    const Index first = node.operands.empty() ? kNone : expr_[node.operands[0]];
    List<Index> operands;
    switch (node.op) {
      case Op::kConstant: return exprs_.constant(node.activation.alpha, 1);
      case Op::kProduct: return lower_product(index);
      case Op::kSlice: return exprs_.slice(first, {node.number, node.number + node.width});
      case Op::kSum: return exprs_.add({Op::kSum, 1, {first}});
      case Op::kRepeat:
        return exprs_.along(node.op, first, {node.width / exprs_.width(first), node.number});
      case Op::kReduceSum:
      case Op::kReduceMax:
        return exprs_.along(node.op, first, {exprs_.width(first) / node.width, node.number});
      case Op::kTranspose:
        return exprs_.along(node.op, first, {node.width / node.number, node.number});
      case Op::kLayerNorm:
      case Op::kRmsNorm:
        return exprs_.slice(exprs_.add({node.op, node.width + 1, {first}, 0, node.activation}),
                            {0, node.width});
      case Op::kConcat:
        for (const Index operand : node.operands) operands.push_back(expr_[operand]);
        return exprs_.concat(operands);
      default: return lower_elementwise(index);
    }
  }

  Index lower_elementwise(Index index) {
    const Node& node = nodes_[index];
    List<Index> operands = node.operands;
    Op op = node.op;
    if (const Index partner = partner_[index]; partner != kNone) {
      const Index other = operands[operands[0] == partner ? 1 : 0];
      if (nodes_[partner].op == Op::kVector) return expr_[other];
      op = Op::kMultiplyAdd;
      operands = nodes_[partner].operands;
      operands.push_back(other);
    }
    for (Index& operand : operands) operand = exprs_.widened(expr_[operand], node.width);
    return exprs_.add(op, operands,
                      op == Op::kActivation ? with_defaults(node.activation) : Activation{});
  }

  Index lower_product(Index index) {
    const Node& node = nodes_[index];
    const Index operand = expr_[node.operands[0]];
    Stage stage = {};
    stage.weights = params_.at(node.name);
    stage.bias = partner_[index] == kNone ? kNone : params_.at(nodes_[partner_[index]].name);
    stage.gates = 1;
    stage.units = node.width / node.number;
    stage.k = exprs_.width(operand) / node.number;
    List<Index> blocks;
    for (Index block = 0; block < node.number; ++block) {
      Index part = exprs_.slice(operand, {block * stage.k, (block + 1) * stage.k});
      // A GEMM needs all the values, in a row for each row.
      if (exprs_.root(part).is_uniform() || exprs_.root(part).is_in(Space::kVectors))
        part = exprs_.add(Op::kCopy, {part});
      blocks.push_back(exprs_.add({Op::kProduct, stage.units, {part}}));
      stage.first_row = block * stage.units;
      layer_.stages.push_back(stage);
      layer_.products.push_back(blocks.back());
    }
    return exprs_.concat(blocks);
  }

  const Graph& graph_;
  const List<Node>& nodes_;
  Layer& layer_;
  Exprs& exprs_;
  const List<Index> uses_ = graph_.count_uses();
  // For each node:
  List<Index> expr_ = List<Index>(nodes_.size(), kNone);
  List<Index> is_recurrent_ = List<Index>(nodes_.size());
  List<Index> partner_ = List<Index>(nodes_.size(), kNone);  ///< What is fused into it.
  std::set<Index> fused_;
  std::map<std::string, Index> params_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
