// Putting a layer's forward terms into stages. Whatever depends on no state goes into the input
// stages, and so leaves the time loop.
//
// In either kind of stage, a term's depth is the most products on a path to it. All the products of
// one depth come together, and the last of them has the function for that depth. Other terms are
// put off as long as they can be, so that most meet in one function.
#pragma once

#include <algorithm>
#include <set>
#include <utility>

#include "rnnkit/detail/custom/terms.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

class Staging {
 public:
  explicit Staging(Layer& layer)
      : layer_(layer),
        terms_(layer.terms),
        stages_(std::exchange(layer.stages, {})),
        products_(std::exchange(layer.products, {})) {}

  void run() {
    find_depths();
    add_stages(/*recurrent=*/0);
    layer_.input_stages = layer_.stages.count();
    add_stages(/*recurrent=*/1);

    std::set<std::pair<Index, Index>> seen;
    for (Stage& stage : layer_.stages)
      stage.is_repeat = !seen.emplace(stage.weights, stage.first_row).second;
  }

 private:
  void find_depths() {
    for (const Index state : layer_.old_states) is_recurrent_[state] = 1;
    for (Index term = 0; term < terms_.count(); ++term) {
      for (const Index operand : terms_[term].operands)
        is_recurrent_[term] |= is_recurrent_[operand];
      for (const Index operand : terms_[term].operands) {
        if (is_recurrent_[operand] == is_recurrent_[term])
          depth_[term] = std::max(depth_[term], depth_[operand]);
      }
      depth_[term] += terms_[term].op == Op::kProduct;
      Index& deepest = deepest_[is_recurrent_[term]];
      deepest = std::max(deepest, depth_[term]);
    }
    for (Index term = 0; term < terms_.count(); ++term) {
      if (terms_[term].op != Op::kProduct) depth_[term] = deepest_[is_recurrent_[term]];
    }
    for (Index term = terms_.count() - 1; term >= 0; --term) {
      const Index latest = depth_[term] - (terms_[term].op == Op::kProduct);
      for (const Index operand : terms_[term].operands) {
        if (is_recurrent_[operand] == is_recurrent_[term])
          depth_[operand] = std::min(depth_[operand], latest);
      }
    }
  }

  bool is_at(Index term, Index recurrent, Index depth) const {
    return is_recurrent_[term] == recurrent && depth_[term] == depth;
  }

  /// Backward, the first stage's product comes last. So it can only be one that adds straight to
  /// the gradient of x or of a state.
  bool starts_with_product(Index recurrent) const {
    for (Index term = 0; term < terms_.count(); ++term) {
      if (is_at(term, recurrent, 0) && !terms_[term].is_view() && !terms_[term].is_leaf())
        return false;
    }
    for (const Index product : products_) {
      if (!is_at(product, recurrent, 1)) continue;
      const Index operand = terms_[product].operands[0];
      return operand == layer_.x || (recurrent && terms_[operand].is_leaf());
    }
    return false;
  }

  void add_stages(Index recurrent) {
    const Index first = layer_.stages.count();
    if (!starts_with_product(recurrent)) {
      layer_.stages.emplace_back();
      layer_.stages.back().weights = layer_.stages.back().bias = kNone;
      layer_.products.push_back(kNone);
    }
    for (Index depth = 0; depth <= deepest_[recurrent]; ++depth) {
      for (Index index = 0; index < products_.count(); ++index) {
        if (!is_at(products_[index], recurrent, depth)) continue;
        terms_[products_[index]].stage = layer_.stages.count();
        layer_.stages.push_back(stages_[index]);
        layer_.products.push_back(products_[index]);
      }
      for (Index term = 0; term < terms_.count(); ++term) {
        if (is_at(term, recurrent, depth) && terms_[term].op != Op::kProduct)
          terms_[term].stage = std::max(layer_.stages.count() - 1, first);
      }
      layer_.function_stages.resize(layer_.stages.size(), layer_.stages.count() - 1);
    }
  }

  Layer& layer_;
  Terms& terms_;
  const List<Stage> stages_;
  const List<Index> products_;
  List<Index> is_recurrent_ = List<Index>(terms_.size());
  List<Index> depth_ = List<Index>(terms_.size());
  Index deepest_[2] = {};
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
