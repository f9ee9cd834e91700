// Reverse-mode differentiation of matrices in double, so that the reference states each equation
// once and forwards. Nothing here is shared with the kernels.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include <Eigen/Core>

#include "support/case.hpp"

namespace rnnkit::test::reference {

using Array = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

class Tape;

struct Node {
  Tape* tape;
  Array value;
  /// Hands this node's gradient on to the nodes that it was made from.
  std::function<void(const Array& grad)> hand_on;
  Array grad = {};
  /// The input and the output of each linear() that has this node as its weight.
  std::vector<std::pair<const Node*, const Node*>> products = {};
};

/// A matrix on a tape, which owns it.
class Var {
 public:
  Var() = default;
  explicit Var(Node& node) : node_(&node) {}
  Node* operator->() const { return node_; }

 private:
  Node* node_ = nullptr;
};

class Tape {
 public:
  Var record(Array value, std::function<void(const Array&)> hand_on = {});
  /// Makes <output, weights> a term of the loss.
  void add_to_loss(Var output, const Array& weights) { loss_.emplace_back(output, weights); }
  /// Fills in the gradient of the loss at every node.
  void differentiate();

 private:
  std::deque<Node> nodes_;
  std::vector<std::pair<Var, Array>> loss_;
};

Var operator+(Var a, Var b);
Var operator*(Var a, Var b);
/// x weight'
Var linear(Var x, Var weight);
/// A function of each element, given by its values and its derivatives at `x`.
Var pointwise(Var x, Array values, Array derivatives);
Var scaled(Var x, const Array& factors);
Var one_minus(Var x);
Var columns(Var x, Index first, Index count);
Var side_by_side(Var left, Var right);
Var repeated(Var row, Index rows);

}  // namespace rnnkit::test::reference
