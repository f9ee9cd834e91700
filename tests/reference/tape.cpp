#include "reference/tape.hpp"

#include <utility>

namespace rnnkit::test::reference {
namespace {

/// One product for all the steps: a product a step would pass over a large weight each time.
void add_product_grads(Node& weight) {
  const Index rows = weight.products.front().first->value.rows();
  const Index all_rows = rows * static_cast<Index>(weight.products.size());
  Array inputs(all_rows, weight.value.cols());
  Array grads(all_rows, weight.value.rows());
  Index first = 0;
  for (const auto& [input, output] : weight.products) {
    inputs.middleRows(first, rows) = input->value;
    grads.middleRows(first, rows) = output->grad;
    first += rows;
  }
  weight.grad.matrix().noalias() += grads.matrix().transpose() * inputs.matrix();
}

/// For a batch of no sequences, whose columns Eigen would find by adding to a null pointer.
Var no_rows(Tape& tape, Index width) {
  return tape.record(Array(0, width), [](const Array&) {});
}

}  // namespace

Var Tape::record(Array value, std::function<void(const Array&)> hand_on) {
  return Var(nodes_.emplace_back(Node{this, std::move(value), std::move(hand_on)}));
}

void Tape::differentiate() {
  for (Node& node : nodes_) node.grad.setZero(node.value.rows(), node.value.cols());
  for (const auto& [output, weights] : loss_) output->grad += weights;
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    if (!node->products.empty()) add_product_grads(*node);
    if (node->hand_on) node->hand_on(node->grad);
  }
}

Var operator+(Var a, Var b) {
  return a->tape->record(a->value + b->value, [a, b](const Array& grad) {
    a->grad += grad;
    b->grad += grad;
  });
}

Var operator*(Var a, Var b) {
  return a->tape->record(a->value * b->value, [a, b](const Array& grad) {
    a->grad += grad * b->value;
    b->grad += grad * a->value;
  });
}

Var linear(Var x, Var weight) {
  Array product(x->value.rows(), weight->value.rows());
  product.matrix().noalias() = x->value.matrix() * weight->value.matrix().transpose();
  const Var result = x->tape->record(std::move(product), [x, weight](const Array& grad) {
    x->grad.matrix().noalias() += grad.matrix() * weight->value.matrix();
  });
  weight->products.emplace_back(x.operator->(), result.operator->());
  return result;
}

Var pointwise(Var x, Array values, Array derivatives) {
  return x->tape->record(std::move(values), [x, kept = std::move(derivatives)](const Array& grad) {
    x->grad += grad * kept;
  });
}

Var scaled(Var x, const Array& factors) { return pointwise(x, x->value * factors, factors); }

Var one_minus(Var x) {
  return x->tape->record(1 - x->value, [x](const Array& grad) { x->grad -= grad; });
}

Var columns(Var x, Index first, Index count) {
  if (x->value.rows() == 0) return no_rows(*x->tape, count);
  return x->tape->record(x->value.middleCols(first, count), [x, first](const Array& grad) {
    x->grad.middleCols(first, grad.cols()) += grad;
  });
}

Var side_by_side(Var left, Var right) {
  Array joined(left->value.rows(), left->value.cols() + right->value.cols());
  if (joined.rows() == 0) return no_rows(*left->tape, joined.cols());
  joined.leftCols(left->value.cols()) = left->value;
  joined.rightCols(right->value.cols()) = right->value;
  return left->tape->record(std::move(joined), [left, right](const Array& grad) {
    left->grad += grad.leftCols(left->value.cols());
    right->grad += grad.rightCols(right->value.cols());
  });
}

Var repeated(Var row, Index rows) {
  if (rows == 0) return no_rows(*row->tape, row->value.cols());
  return row->tape->record(row->value.replicate(rows, 1),
                           [row](const Array& grad) { row->grad += grad.colwise().sum(); });
}

}  // namespace rnnkit::test::reference
