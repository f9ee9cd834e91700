// How backward gets the forward values that it uses. Some the driver has anyway. One that is cheap
// to compute from those, or from others that backward needs, is computed again. The rest are saved.
#pragma once

#include <algorithm>
#include <map>

#include "rnnkit/detail/custom/differentiate.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

class Recall {
 public:
  /// The layer's terms are forward ones up to `forward_terms`, and then backward ones.
  Recall(Layer& layer, Index forward_terms)
      : layer_(layer), terms_(layer.terms), forward_terms_(forward_terms) {}

  /// Moves the backward terms to a list of their own, and renumbers `grads` for that.
  Terms run(Gradients& grads) {
    find_needs();
    for (Index stage = 0; stage < layer_.stages.count(); ++stage) {
      if (layer_.products[stage] != kNone)
        layer_.stages[stage].saved_operand = keep(terms_[layer_.products[stage]].operands[0]);
    }
    for (Index term = forward_terms_; term < terms_.count(); ++term) {
      backward_.stage = terms_[term].stage;
      renumbered_[term] = copy_of(term);
    }
    for (List<Index>* list :
         {&grads.results, &grads.operands, &grads.states, &grads.side_inputs, &grads.vectors}) {
      for (Index& term : *list) term = term == kNone ? kNone : renumbered_[term];
    }
    if (grads.x != kNone) grads.x = renumbered_[grads.x];
    terms_.erase(terms_.iterator_at(forward_terms_), terms_.end());
    return backward_;
  }

  /// The column in Space::kSaved of each forward term that is saved.
  const std::map<Index, Index>& saved() const { return saved_; }

 private:
  /// x is not among these, since backward_data does not read it.
  bool is_at_hand(const Term& term) const {
    return term.is_leaf() && !term.is_in(Space::kX) && !term.is_in(Space::kStates);
  }

  void find_needs() {
    for (Index term = terms_.count() - 1; term >= 0; --term) {
      const Op op = terms_[term].op;
      const bool is_alias = is_needed_[term] && (op == Op::kBroadcast || op == Op::kDetach);
      if (term < forward_terms_ && !is_alias) continue;
      for (const Index operand : terms_[term].operands) is_needed_[operand] = 1;
    }
    List<Index> is_fixed(terms_.size());  // The same in every row.
    for (Index index = 0; index < forward_terms_; ++index) {
      const Term& term = terms_[index];
      const auto all_operands = [&](auto is_so) {
        return std::all_of(term.operands.begin(), term.operands.end(), is_so);
      };
      is_fixed[index] = term.op == Op::kPlace
                            ? term.is_in(Space::kVectors)
                            : term.op != Op::kProduct && all_operands([&](Index operand) {
                                return is_fixed[operand] != 0;
                              });
      const bool is_cheap = term.is_view() || term.op == Op::kBroadcast || term.op == Op::kConcat ||
                            (term.op <= Op::kSelect && term.op != Op::kDivide);
      is_free_[index] = is_fixed[index] || is_at_hand(term) ||
                        (is_cheap && all_operands([&](Index operand) {
                           return is_free_[operand] || is_needed_[operand] || is_h(operand);
                         }));
    }
  }

  bool is_h(Index term) const { return term == layer_.new_states[0]; }

  /// Where a forward term lies in memory going backward, saving it if need be.
  Place keep(Index term) {
    const auto [root, offset] = terms_.root_of(term);
    if (is_at_hand(terms_[root]) || terms_[root].is_in(Space::kX))
      return {terms_[root].place.space, terms_[root].place.column + offset};
    return save(term);
  }

  Place save(Index term) {
    if (is_h(term)) return {Space::kH, 0};
    const auto [entry, is_new] = saved_.emplace(term, 0);
    if (is_new) entry->second = allocate(layer_.spec.saved_width, terms_.width(term));
    return {Space::kSaved, entry->second};
  }

  Index copy_of(Index term) {
    Term copy = terms_[term];
    for (Index& operand : copy.operands) {
      if (renumbered_[operand] == kNone) renumbered_[operand] = recall(operand);
      operand = renumbered_[operand];
    }
    layer_.spec.reads_old_h |= copy.is_in(Space::kOldH);
    return backward_.add(copy);
  }

  Index recall(Index term) {
    if (is_free_[term] && saved_.count(term) == 0) return copy_of(term);
    return backward_.at(save(term), terms_.width(term));
  }

  Layer& layer_;
  Terms& terms_;
  const Index forward_terms_;
  List<Index> is_needed_ = List<Index>(terms_.size());
  List<Index> is_free_ = List<Index>(terms_.size());  ///< It can be had without saving it.
  List<Index> renumbered_ = List<Index>(terms_.size(), kNone);
  std::map<Index, Index> saved_;
  Terms backward_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
