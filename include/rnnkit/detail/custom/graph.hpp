// A custom cell's equations as its definition wrote them, checked one operation at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "rnnkit/detail/custom/program.hpp"
#include "rnnkit/detail/front/check_config.hpp"

namespace rnnkit::detail {

inline constexpr Index kMaxNodes = 2048;
inline constexpr Index kMaxOperands = 4 * kMaxNodes;  ///< In all. Only concat has more than four.
inline constexpr Index kMaxWidth = 8 * kMaxFeatures;
inline constexpr Index kMaxLayerValues = Index{1} << 46;  ///< Of one layer direction's parameters.
inline constexpr std::size_t kMaxName = 48;

/// A vector that is indexed as everything else is.
template <class T>
struct List : std::vector<T> {
  using std::vector<T>::vector;
  Index count() const { return static_cast<Index>(this->size()); }
  T& operator[](Index index) { return this->data()[index]; }
  const T& operator[](Index index) const { return this->data()[index]; }
  auto iterator_at(Index index) { return this->begin() + static_cast<std::ptrdiff_t>(index); }
};

struct Node {
  Op op;
  List<Index> operands = {};  ///< Earlier nodes.
  Index width = 0;            ///< Graph::add works it out, unless the operation declares it.
  std::string name = {};      ///< Of a state, a side input or a parameter.
  Index number = 0;           ///< A slice's first value, a product's blocks or an Axis's stride.
  /// Alpha is also a constant's value and a norm's epsilon; and, unless it is NaN, a vector's
  /// initial value and the value of an absent side input.
  Activation activation = {};
};

class Graph {
 public:
  /// A graph starts with the node of x.
  explicit Graph(Index x_width) : nodes_{{Op::kX, {}, x_width}} {}

  const List<Node>& nodes() const { return nodes_; }
  /// The first mistake. After one, nothing more is recorded.
  const Status& status() const { return status_; }
  void refuse(const Status& mistake) {
    if (status_.ok()) status_ = mistake;
  }

  /// Checks and adds an operation that has a name. Returns its number, or kNone after a mistake.
  Index add(Node node) {
    if (status_.ok()) status_ = check(node);
    if (!status_.ok()) return kNone;
    if (!node.name.empty()) {
      const auto [first, is_new] = named_.emplace(node.name, nodes_.count());
      if (!is_new && node.op != Op::kProduct) return first->second;
    }
    nodes_.push_back(std::move(node));
    return nodes_.count() - 1;
  }

  /// Checks that the definition is whole.
  Status finish() const {
    RNNKIT_RETURN_IF_ERROR(status_);
    if (count(Op::kState) == 0) return fail(kInvalid, "the cell has no state");
    const List<Index> uses = count_uses();
    std::map<std::string, Index> uses_of_name;
    for (Index index = 0; index < nodes_.count(); ++index) {
      uses_of_name[nodes_[index].name] += uses[index];
      if (nodes_[index].op == Op::kState && update_of(index) == kNone)
        return fail(kInvalid, "the state %s is never updated", nodes_[index].name.c_str());
    }
    if (uses[0] == 0) return fail(kInvalid, "no state depends on x");
    for (const auto& [name, index] : named_) {
      const Op op = nodes_[index].op;
      if ((op == Op::kVector || op == Op::kProduct) && uses_of_name[name] == 0)
        return fail(kInvalid, "no state depends on the parameter %s", name.c_str());
    }
    return {};
  }

  /// How often each node is an operand on the way to a state. With 0 it is dead.
  List<Index> count_uses() const {
    List<Index> uses(nodes_.size());
    for (Index index = nodes_.count() - 1; index >= 0; --index) {
      if (uses[index] == 0 && nodes_[index].op != Op::kUpdate) continue;
      for (const Index operand : nodes_[index].operands) ++uses[operand];
    }
    return uses;
  }

  /// The node of a state's new value, or kNone.
  Index update_of(Index state) const {
    for (const Node& node : nodes_) {
      if (node.op == Op::kUpdate && node.operands[0] == state) return node.operands[1];
    }
    return kNone;
  }

 private:
  Index count(Op op) const {
    return std::count_if(nodes_.begin(), nodes_.end(), [op](const Node& n) { return n.op == op; });
  }
  Index width_of(const Node& node, Index operand) const {
    return nodes_[node.operands[operand]].width;
  }

  /// Checks a node, and fills in its width.
  Status check(Node& node) {
    const OpTraits& traits = traits_of(node.op);
    if (nodes_.count() == kMaxNodes)
      return fail(Code::kOverflow, "the cell has more than %" PRId64 " operations", kMaxNodes);
    const Index operands = node.operands.count();
    operands_ += operands;
    if (operands_ > kMaxOperands)
      return fail(Code::kOverflow, "the cell has more than %" PRId64 " operands", kMaxOperands);
    if (node.op == Op::kX ||
        (traits.operands == kNone ? operands == 0 : operands != traits.operands))
      return fail(kInvalid, "%s cannot have %" PRId64 " operands here", traits.name, operands);
    for (const Index operand : node.operands) {
      if (!Range{0, nodes_.count()}.contains(operand) || nodes_[operand].op == Op::kUpdate)
        return fail(kInvalid, "%s is given a Value that is not from this definition", traits.name);
    }
    RNNKIT_RETURN_IF_ERROR(check_width(node, traits.name));
    if (node.width < 1 || node.width > kMaxWidth) {
      return fail(node.width < 1 ? kInvalid : Code::kOverflow,
                  "%s has a width of %" PRId64 ", outside [1, %" PRId64 "]",
                  (traits.name + (node.name.empty() ? "" : ' ' + node.name)).c_str(), node.width,
                  kMaxWidth);
    }
    switch (node.op) {
      case Op::kState:
      case Op::kStepInput:
      case Op::kSequenceInput:
      case Op::kVector: return check_name(node, traits.name);
      case Op::kProduct:
        RNNKIT_RETURN_IF_ERROR(check_product(node));
        return check_name(node, traits.name);
      default: node.name.clear(); return check_arguments(node, traits.name);
    }
  }

  Status check_width(Node& node, const char* op) const {
    if (node.op == Op::kConstant || node.op == Op::kSum) {
      node.width = 1;
    } else if (node.op == Op::kConcat) {
      node.width = 0;
      for (const Index operand : node.operands) node.width += nodes_[operand].width;
    } else if (node.op == Op::kSlice) {
      if (node.number >= 0 && node.width <= width_of(node, 0) - node.number) return {};
      return fail(kInvalid,
                  "slice of %" PRId64 " values from %" PRId64 " is outside a width of %" PRId64,
                  node.width, node.number, width_of(node, 0));
    } else if (has_axis(node.op)) {
      if (node.op == Op::kTranspose) node.width = width_of(node, 0);
      const bool is_repeat = node.op == Op::kRepeat;
      const Index narrow = is_repeat ? width_of(node, 0) : node.width;
      const Index wide = is_repeat ? node.width : width_of(node, 0);
      if (node.width < 1 || node.width > kMaxWidth) return {};  // check() refuses that.
      if (node.number >= 1 && narrow % node.number == 0 && wide % narrow == 0) return {};
      return fail(kInvalid,
                  "%s, from a width of %" PRId64 " to %" PRId64
                  ", cannot have a stride of %" PRId64,
                  op, width_of(node, 0), node.width, node.number);
    } else if (!node.operands.empty() && node.op != Op::kProduct) {
      node.width = width_of(node, 0);
      for (const Index operand : node.operands) {
        const Index width = nodes_[operand].width;
        if (node.width == 1 && node.op != Op::kUpdate) node.width = width;
        if (width == 1 || width == node.width) continue;
        return fail(kInvalid, "%s has operands of widths %" PRId64 " and %" PRId64, op, node.width,
                    width);
      }
    }
    return {};
  }

  Status check_arguments(const Node& node, const char* op) const {
    const double& alpha = node.activation.alpha;
    if (node.op == Op::kConstant && is_nan(alpha)) return fail(kInvalid, "a constant is NaN");
    if ((node.op == Op::kLayerNorm || node.op == Op::kRmsNorm) && (!is_finite(alpha) || alpha < 0))
      return fail(kInvalid, "%s has an epsilon of %g", op, alpha);
    if (node.op == Op::kActivation) {
      if (node.activation.kind == ActivationKind::kDefault)
        return fail(kInvalid, "activate is given no kind of activation");
      return check_activation(op, node.activation);
    }
    if (node.op != Op::kUpdate) return {};
    const Node& state = nodes_[node.operands[0]];
    if (state.op != Op::kState) return fail(kInvalid, "update is given a Value that is no state");
    if (update_of(node.operands[0]) == kNone) return {};
    return fail(kInvalid, "the state %s is updated twice", state.name.c_str());
  }

  Status check_product(const Node& node) {
    const Index k = width_of(node, 0), blocks = node.number;
    if (blocks < 1 || k % blocks != 0 || node.width % blocks != 0) {
      return fail(kInvalid,
                  "product %s, from a width of %" PRId64 " to %" PRId64 ", cannot have %" PRId64
                  " equal blocks",
                  node.name.c_str(), k, node.width, blocks);
    }
    products_ += blocks;
    if (products_ > kMaxProducts) {
      return fail(Code::kOverflow, "the cell has more than %" PRId64 " products, counting blocks",
                  kMaxProducts);
    }
    weights_ += node.width * (k / blocks);
    if (weights_ <= kMaxLayerValues) return {};
    return fail(Code::kOverflow, "the cell has more than %" PRId64 " weights", kMaxLayerValues);
  }

  Status check_name(const Node& node, const char* op) const {
    const char* const name = node.name.c_str();
    constexpr const char* kLetters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
    if (node.name.empty() || node.name.size() > kMaxName ||
        node.name.find_first_not_of(kLetters) != std::string::npos) {
      return fail(kInvalid, "%s needs a name of 1 to %zu letters, digits, '_' or '.', not '%s'", op,
                  kMaxName, name);
    }
    if (const auto found = named_.find(node.name); found != named_.end()) {
      const Node& first = nodes_[found->second];
      if (first.op != node.op)
        return fail(kInvalid, "%s names both a %s and a %s", name, traits_of(first.op).name, op);
      const double &value = node.activation.alpha, &earlier = first.activation.alpha;
      const bool is_kept =
          is_nan(earlier) ? node.op != Op::kVector && value == 0 : value == earlier;
      if (!is_nan(value) && !is_kept)
        return fail(kInvalid, "%s %s is given the value %g, but not where it is first declared", op,
                    name, value);
      const bool is_product = node.op == Op::kProduct;
      if (first.width == node.width &&
          (!is_product || (first.number == node.number && width_of(first, 0) == width_of(node, 0))))
        return {};
      return fail(kInvalid, "%s %s is used with two shapes, of widths %" PRId64 " and %" PRId64, op,
                  name, first.width != node.width ? first.width : width_of(first, 0),
                  first.width != node.width ? node.width : width_of(node, 0));
    }
    if (node.op == Op::kState && count(Op::kState) == kMaxStates)
      return fail(Code::kOverflow, "the cell has more than %" PRId64 " states", kMaxStates);
    if ((node.op == Op::kStepInput || node.op == Op::kSequenceInput) &&
        count(Op::kStepInput) + count(Op::kSequenceInput) == kMaxSideInputs)
      return fail(Code::kOverflow, "the cell has more than %" PRId64 " side inputs",
                  kMaxSideInputs);
    return {};
  }

  List<Node> nodes_;
  std::map<std::string, Index> named_;  ///< The first node of each name.
  Index operands_ = 0;
  Index products_ = 0;
  Index weights_ = 0;
  Status status_;
};

}  // namespace rnnkit::detail
