// The form in which a custom cell is differentiated and compiled. Unlike a node of its graph, a
// term has operands of exactly the widths that it needs, and belongs to a stage.
#pragma once

#include <utility>

#include "rnnkit/detail/custom/graph.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

struct Term {
  Op op;
  Index width;
  List<Index> operands = {};
  Index offset = 0;            ///< Of a slice.
  Activation activation = {};  ///< As in a Node.
  Place place = {};            ///< Of a kPlace.
  Index stage = kNone;         ///< Whose product it is, or whose function computes it.

  /// Whether it is only another name for some of its operand.
  bool is_view() const { return op == Op::kSlice || op == Op::kDetach; }
  bool is_leaf() const { return op == Op::kPlace || op == Op::kConstant; }
  /// Whether it has one value, held as a line of copies, whatever its width.
  bool is_uniform() const { return op == Op::kConstant || op == Op::kBroadcast; }
  bool is_in(Space space) const { return op == Op::kPlace && place.space == space; }
};

/// Each comes after its operands.
class Terms : public List<Term> {
 public:
  /// The term that holds a view's values, and where they start in it.
  struct Root {
    Index term;
    Index offset;
  };

  Root root_of(Index term) const {
    Index offset = 0;
    for (; (*this)[term].is_view(); term = (*this)[term].operands[0])
      offset += (*this)[term].offset;
    return {term, (*this)[term].is_uniform() ? 0 : offset};
  }
  const Term& root(Index term) const { return (*this)[root_of(term).term]; }
  Index width(Index term) const { return (*this)[term].width; }

  Index add(Term term) {
    term.stage = stage;
    push_back(std::move(term));
    return count() - 1;
  }
  /// One that is as wide as its first operand.
  Index add(Op op, const List<Index>& operands, const Activation& activation = {}) {
    return add({op, width(operands[0]), operands, 0, activation});
  }
  Index at(Place place, Index values) { return add({Op::kPlace, values, {}, 0, {}, place}); }
  Index constant(double value, Index values) {
    return add({Op::kConstant, values, {}, 0, {ActivationKind::kDefault, value}});
  }

  /// From one value, if it is not that wide already.
  Index widened(Index term, Index values) {
    if (width(term) == values) return term;
    if (root(term).op == Op::kConstant) return constant(root(term).activation.alpha, values);
    return add({Op::kBroadcast, values, {term}});
  }

  Index slice(Index term, Range range) {
    if (range.size() == width(term)) return term;
    if ((*this)[term].op == Op::kConcat) {
      Index first = 0;
      for (const Index part : (*this)[term].operands) {
        // The states' gradients may be gone by a later stage, which must read the concat's copy.
        const bool lasts = (*this)[term].stage == stage || !root(part).is_in(Space::kStates);
        if (lasts && first <= range.begin && range.end <= first + width(part))
          return slice(part, {range.begin - first, range.end - first});
        first += width(part);
      }
    }
    return add({Op::kSlice, range.size(), {term}, range.begin});
  }

  Index concat(const List<Index>& parts) {
    Index values = 0;
    for (const Index part : parts) values += width(part);
    return parts.count() == 1 ? parts[0] : add({Op::kConcat, values, parts});
  }

  Index stage = kNone;  ///< Of those that are added next.
};

/// Lengthens a row by `count` values, which start on a line unless they are few.
inline Index allocate(Index& width, Index count) {
  if (count >= kLine<float>) width = whole_lines<float>(width);
  return CellSpec::grow(width, count);
}

/// One layer's cell, on its way from a graph to a description.
struct Layer {
  CellSpec spec;
  // The lists that it will refer to:
  List<ParamSpec> params;
  List<SideInputSpec> side_inputs;
  List<Stage> stages;
  Index input_stages = 0;  ///< The first so many.

  Terms terms;
  Index x = kNone;
  List<Index> old_states;
  List<Index> new_states;
  List<Index> side_terms;
  List<Index> vectors;
  List<Index> products;         ///< For each stage; kNone if it has none.
  List<Index> function_stages;  ///< For each stage, the one whose function takes up its product.

  bool is_input_stage(Index stage) const { return stage < input_stages; }
  /// Among the input stages, or among the others.
  bool is_first_stage(Index stage) const { return stage == 0 || stage == input_stages; }
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
