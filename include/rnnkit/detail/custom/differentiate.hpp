// Reverse-mode differentiation of a layer's terms. The backward terms are appended to the forward
// ones and use them freely; recall.hpp then decides how each of those is to be had.
#pragma once

#include <set>

#include "rnnkit/detail/custom/terms.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The terms that backward is for. Each may be kNone.
struct Gradients {
  List<Index> results;   ///< For each stage, the gradient of its product,
  List<Index> operands;  ///< and of that's operand, unless it goes straight to x or a state.
  List<Index> states;    ///< Without that share.
  List<Index> side_inputs;
  List<Index> vectors;
  Index x = kNone;
};

class Differentiation {
 public:
  explicit Differentiation(Layer& layer) : layer_(layer), terms_(layer.terms) {
    for (Index term = 0; term < forward_terms_; ++term) {
      const Term& own = terms_[term];
      has_gradient_[term] = own.op == Op::kPlace || own.op == Op::kProduct;
      // A comparison passes on no gradient.
      for (Index index = own.op == Op::kSelect ? 2 : 0; index < own.operands.count(); ++index)
        has_gradient_[term] |= own.op != Op::kDetach && has_gradient_[own.operands[index]];
    }
  }

  Gradients run() {
    const Index stages = layer_.stages.count();
    grads_.results = grads_.operands = List<Index>(layer_.stages.size(), kNone);
    terms_.stage = stages - 1;
    for (Index state = 0; state < layer_.new_states.count(); ++state) {
      const Index width = layer_.spec.states[state];
      Index grad = terms_.at({Space::kStates, layer_.spec.state_columns[state]}, width);
      if (state == 0) grad = terms_.add(Op::kAdd, {terms_.at({Space::kDy, 0}, width), grad});
      give(layer_.new_states[state], grad);
    }
    for (Index stage = stages - 1; stage >= 0; --stage) {
      terms_.stage = stage;
      for (Index term = forward_terms_ - 1; term >= 0; --term) {
        if (terms_[term].stage == stage && terms_[term].op != Op::kProduct) pass_back(term);
      }
      for (Index other = 0; other <= stage; ++other) {
        if (layer_.function_stages[other] == stage && layer_.products[other] != kNone)
          grads_.results[other] = or_zero(layer_.products[other]);
      }
      if (stage == layer_.input_stages) finish_step();
      if (stage == 0) finish_inputs();
      if (!layer_.is_first_stage(stage)) pass_through_product(stage);
    }
    return grads_;
  }

 private:
  /// One addend of the gradient of some of a term's values.
  struct Addend {
    Range range;
    Index grad;
  };

  void give(Index term, Index grad, Index offset = 0) {
    if (has_gradient_[term])
      addends_[term].push_back({{offset, offset + terms_.width(grad)}, grad});
  }

  /// Sums addends between each two places where one starts or ends, into ones that are in order and
  /// apart. A long list is summed by halves, or overlapping slices would take quadratic memory.
  List<Addend> sum_of(List<Addend> addends) {
    constexpr Index kMostAtOnce = 16;
    if (addends.count() > kMostAtOnce) {
      const auto middle = addends.iterator_at(addends.count() / 2);
      const List<Addend> second = sum_of({middle, addends.end()});
      addends = sum_of({addends.begin(), middle});
      addends.insert(addends.end(), second.begin(), second.end());
    }
    std::set<Index> ends;
    for (const Addend& addend : addends) ends.insert({addend.range.begin, addend.range.end});
    ends.erase(0);
    List<Addend> sums;
    Index begin = 0;
    for (const Index end : ends) {
      Index sum = kNone;
      for (const auto& [range, grad] : addends) {
        if (!range.contains(begin)) continue;
        const Index part = terms_.slice(grad, {begin - range.begin, end - range.begin});
        sum = sum == kNone ? part : terms_.add(Op::kAdd, {sum, part});
      }
      if (sum != kNone) sums.push_back({{begin, end}, sum});
      begin = end;
    }
    return sums;
  }

  /// kNone if it has no addends.
  Index gradient_of(Index term) {
    if (addends_[term].empty()) return kNone;
    List<Index> parts;
    Index done = 0;
    for (const auto& [range, grad] : sum_of(addends_[term])) {
      if (done < range.begin) parts.push_back(terms_.constant(0, range.begin - done));
      parts.push_back(grad);
      done = range.end;
    }
    if (done < terms_.width(term)) parts.push_back(terms_.constant(0, terms_.width(term) - done));
    return terms_.concat(parts);
  }

  Index or_zero(Index term) {
    const Index grad = gradient_of(term);
    return grad == kNone ? terms_.constant(0, terms_.width(term)) : grad;
  }

  /// A first stage's product writes its operand's gradient, if nothing else does.
  Index gradient_of_leaf(Index leaf) {
    const Index product = layer_.products[terms_.stage];
    return product != kNone && terms_[product].operands[0] == leaf ? gradient_of(leaf)
                                                                   : or_zero(leaf);
  }

  void finish_step() {
    // The gradients of the states will be gone by the time that the input stages run.
    for (Index term = 0; term < forward_terms_; ++term) {
      for (Addend& addend : addends_[term]) {
        if (layer_.is_input_stage(terms_[term].stage) &&
            terms_.root(addend.grad).is_in(Space::kStates))
          addend.grad = terms_.add(Op::kCopy, {addend.grad});
      }
    }
    for (const Index state : layer_.old_states) grads_.states.push_back(gradient_of_leaf(state));
  }

  void finish_inputs() {
    for (const Index side : layer_.side_terms) grads_.side_inputs.push_back(gradient_of(side));
    for (const Index vector : layer_.vectors) grads_.vectors.push_back(or_zero(vector));
    grads_.x = gradient_of_leaf(layer_.x);
  }

  void pass_through_product(Index stage) {
    const Index operand = terms_[layer_.products[stage]].operands[0];
    if (!has_gradient_[operand]) return;
    grads_.operands[stage] =
        terms_.add({Op::kProduct, terms_.width(operand), {grads_.results[stage]}});
    give(operand, grads_.operands[stage]);
  }

  void pass_back(Index term) {
    if (terms_[term].is_leaf()) return;
    const Index grad = gradient_of(term);
    const Term own = terms_[term];
    for (Index index = 0, first = 0; grad != kNone && index < own.operands.count(); ++index) {
      const Index operand = own.operands[index];
      const Index width = terms_.width(operand);
      if (own.op == Op::kConcat) {
        give(operand, terms_.slice(grad, {first, first + width}));
        first += width;
      } else if (has_gradient_[operand] && (own.op != Op::kSelect || index >= 2)) {
        give(operand, chain_rule(term, own, index, grad), own.offset);
      }
    }
  }

  /// The gradient of one operand of y, from the gradient g of y.
  Index chain_rule(Index y, const Term& own, Index operand, Index g) {
    const Index a = own.operands[0];
    const Index b = own.operands.count() > 1 ? own.operands[1] : kNone;
    const auto constant = [&](double value) { return terms_.constant(value, own.width); };
    const auto times = [&](Index p, Index q) { return terms_.add(Op::kMultiply, {p, q}); };
    const auto over = [&](Index p, Index q) { return terms_.add(Op::kDivide, {p, q}); };
    switch (own.op) {
      case Op::kSubtract: return operand == 0 ? g : times(g, constant(-1));
      case Op::kMultiply:
      case Op::kMultiplyAdd: return operand == 2 ? g : times(g, operand == 0 ? b : a);
      case Op::kDivide:
        return operand == 0 ? over(g, b) : times(times(over(g, b), y), constant(-1));
      case Op::kMin:
      case Op::kMax: {  // A tie gives each operand half, as in PyTorch.
        const bool a_is_low = (own.op == Op::kMin) == (operand == 0);
        const Index low = a_is_low ? a : b, high = a_is_low ? b : a;
        const Index share = terms_.add(Op::kSelect, {high, low, times(g, constant(0.5)), g});
        return terms_.add(Op::kSelect, {low, high, share, constant(0)});
      }
      case Op::kSelect:
        return operand == 2 ? terms_.add(Op::kSelect, {a, b, g, constant(0)})
                            : terms_.add(Op::kSelect, {a, b, constant(0), g});
      case Op::kExp: return times(g, y);
      case Op::kLog: return over(g, a);
      case Op::kSqrt: return over(times(g, constant(0.5)), y);
      case Op::kSigmoid: return terms_.add(Op::kSigmoidGrad, {g, y});
      case Op::kTanh: return terms_.add(Op::kTanhGrad, {g, y});
      case Op::kActivation: return terms_.add(Op::kActivationGrad, {g, a}, own.activation);
      case Op::kBroadcast: return terms_.add({Op::kSum, 1, {g}});
      case Op::kSum: return terms_.widened(g, terms_.width(a));
      case Op::kLayerNorm:
      case Op::kRmsNorm:
        return terms_.add(own.op == Op::kRmsNorm ? Op::kRmsNormGrad : Op::kLayerNormGrad,
                          {terms_.slice(g, {0, own.width - 1}), y});
      default: return g;  // A copy, a slice or a sum of two.
    }
  }

  Layer& layer_;
  Terms& terms_;
  const Index forward_terms_ = terms_.count();
  List<Index> has_gradient_ = List<Index>(terms_.size());
  List<List<Addend>> addends_ = List<List<Addend>>(terms_.size());
  Gradients grads_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
