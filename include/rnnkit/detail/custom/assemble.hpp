// From the terms of one pass to its instructions: where each value lives, and in what order they
// are computed. A value that must end up somewhere is computed right there if that is safe.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>
#include <utility>

#include "rnnkit/detail/custom/terms.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The widths of the spaces that a pass fills.
struct Widths {
  Index& chunk;
  Index& step;
  Index& scratch;
};

class Assembly {
 public:
  /// `constants` has a value for each line of Space::kConstants.
  Assembly(const Layer& layer, Terms terms, bool is_backward, List<double>& constants)
      : layer_(layer), terms_(std::move(terms)), is_backward_(is_backward), constants_(constants) {}

  /// Asks for a term's values in a place, by the end of a stage's function.
  void put(Index term, Place place, Index stage) {
    const Term& root = terms_.root(term);
    // The old states are read before any is replaced.
    if (place.space == Space::kStates && root.is_in(Space::kStates)) term = add_copy(term, stage);
    // Only a step's functions see the saved rows.
    const Term& source = terms_.root(term);
    if (place.space == Space::kSaved && !source.is_leaf() && source.op != Op::kProduct &&
        !layer_.is_input_stage(source.stage))
      stage = source.stage;
    const Index copy = add_copy(term, stage);
    values_[copy].place = place;
    if (place.space == Space::kStates) values_[copy].order = INT64_MAX;
    outputs_.push_back(copy);
  }

  /// Asks for them anywhere in Space::kChunk. Returns the term that will be there.
  Index keep_for_chunk(Index term, Index stage) {
    if (terms_.root(term).is_leaf() || terms_.root(term).is_uniform()) term = add_copy(term, stage);
    kept_.push_back(term);
    return term;
  }

  /// Returns each stage's instructions.
  List<List<Instruction>> run(const Widths& widths) {
    find_lives();
    for (const Index copy : outputs_) compute_in_place(copy);
    for (Index term = terms_.count() - 1; term >= 0; --term) {
      if (values_[term].is_live && terms_[term].op == Op::kConcat) adopt_parts(term);
    }
    allocate_all(widths);
    List<List<Instruction>> programs(layer_.stages.size());
    for (const Index term : order_) emit(term, programs[terms_[term].stage]);
    return programs;
  }

  /// After run().
  Place place_of(Index term) {
    const auto [root, offset] = terms_.root_of(term);
    if (terms_[root].op == Op::kConstant) return constant(terms_[root].activation.alpha);
    const Value& value = values_[root];
    Place place = terms_[root].is_leaf() ? terms_[root].place
                  : value.owner != kNone ? place_of(value.owner)
                                         : value.place;
    place.column += value.offset + offset;
    return place;
  }

 private:
  /// How long a value must last.
  enum Life { kFunction, kStep, kChunk };

  struct Value {
    Index order;  ///< Within its function.
    bool is_live = false;
    Life life = kFunction;
    Place place = {};
    Index owner = kNone;  ///< It is computed in a part of this term's place, from `offset` on.
    Index offset = 0;
    Range positions = {};  ///< In order_: from its first write to past its last read.
  };

  void add_values() {
    while (values_.count() < terms_.count()) values_.push_back({2 * values_.count()});
  }

  /// It runs as soon as it can, which frees its source.
  Index add_copy(Index term, Index stage) {
    terms_.stage = stage;
    const Index copy = terms_.add(Op::kCopy, {term});
    add_values();
    values_[copy].order = values_[term].order + 1;
    return copy;
  }

  Index root_of(Index term) const { return terms_.root_of(term).term; }
  bool is_product(Index term) const { return terms_[term].op == Op::kProduct; }

  void find_lives() {
    add_values();
    for (const Index term : outputs_) values_[term].is_live = true;
    for (const Index term : kept_) {
      values_[root_of(term)].is_live = true;
      values_[root_of(term)].life = kChunk;
    }
    for (Index term = terms_.count() - 1; term >= 0; --term) {
      const Term& own = terms_[term];
      Value& value = values_[term];
      value.is_live |= is_product(term);
      if (!value.is_live || own.is_leaf()) continue;
      if (is_product(term)) value.life = std::max(value.life, kStep);
      if (value.life == kStep && layer_.is_input_stage(own.stage)) value.life = kChunk;
      order_.push_back(term);
      for (const Index operand : own.operands) {
        const Index stage = terms_.root(operand).stage;
        Value& read = values_[root_of(operand)];
        read.is_live = true;
        if (stage != own.stage || is_product(term)) read.life = std::max(read.life, kStep);
        if (layer_.is_input_stage(stage) != layer_.is_input_stage(own.stage)) read.life = kChunk;
      }
    }

    const auto key = [&](Index term) {
      const Index stage = terms_[term].stage;
      return std::tuple(is_backward_ ? -stage : stage, is_product(term) == is_backward_,
                        values_[term].order, term);
    };
    std::sort(order_.begin(), order_.end(), [&](Index a, Index b) { return key(a) < key(b); });
    for (Index position = 0; position < order_.count(); ++position) {
      values_[order_[position]].positions = {position, position + 1};
      for (const Index operand : terms_[order_[position]].operands)
        values_[root_of(operand)].positions.end = position + 1;
    }
  }

  /// Whether a term can be computed in another's place, which keeps values for so long.
  bool can_move(Index term, Life life) const {
    const Term& own = terms_[term];
    const Value& value = values_[term];
    // A GEMM writes whole lines.
    return !own.is_view() && !own.is_leaf() && !own.is_uniform() && value.owner == kNone &&
           value.place.space == Space::kAbsent && value.life <= life &&
           (!is_product(term) || own.width % kLine<float> == 0);
  }

  void compute_in_place(Index copy) {
    const Index term = terms_[copy].operands[0];
    const Place place = values_[copy].place;
    const Life life = place.space == Space::kH || place.space == Space::kChunk ? kChunk : kFunction;
    if (place.space == Space::kSaved || !can_move(term, life)) return;
    if (place.space == Space::kStates) {
      if (terms_[term].op == Op::kConcat) return;
      for (Index old = 0; old < terms_.count(); ++old) {
        if (terms_[old].is_in(Space::kStates) && terms_[old].place.column == place.column &&
            values_[old].positions.end > values_[term].positions.begin + 1)
          return;
      }
    }
    values_[term].place = place;
    values_[term].life = life;
  }

  void adopt_parts(Index concat) {
    Index offset = 0;
    for (const Index part : terms_[concat].operands) {
      if (can_move(part, values_[concat].life)) {
        values_[part].owner = concat;
        values_[part].offset = offset;
        values_[part].life = values_[concat].life;
      }
      offset += terms_.width(part);
    }
  }

  /// Scratch that is free again is used again, so that a block of rows stays in L1.
  void allocate_all(const Widths& widths) {
    for (const Index term : order_) {
      if (values_[term].owner == kNone) continue;
      Range& whole = values_[values_[term].owner].positions;
      const Range part = values_[term].positions;
      whole = {std::min(whole.begin, part.begin), std::max(whole.end, part.end)};
    }
    List<Index> owners = order_;
    std::stable_sort(owners.begin(), owners.end(), [&](Index a, Index b) {
      return values_[a].positions.begin < values_[b].positions.begin;
    });
    std::map<Index, std::pair<Index, Index>> taken;  // From a column to its end, and until when.
    for (const Index term : owners) {
      Value& value = values_[term];
      if (value.owner != kNone || value.place.space != Space::kAbsent) continue;
      const Index width =
          terms_[term].is_uniform() ? kLine<float> : whole_lines<float>(terms_.width(term));
      if (value.life != kFunction) {
        value.place = {value.life == kChunk ? Space::kChunk : Space::kStep,
                       allocate(value.life == kChunk ? widths.chunk : widths.step, width)};
        continue;
      }
      Index column = 0;
      for (auto next = taken.begin(); next != taken.end() && next->first < column + width;) {
        const auto [end, until] = next->second;
        if (until > value.positions.begin) column = end;
        next = until > value.positions.begin ? std::next(next) : taken.erase(next);
      }
      taken[column] = {column + width, value.positions.end};
      value.place = {Space::kScratch, column};
      widths.scratch = std::max(widths.scratch, column + width);
    }
  }

  Place constant(const double& value) {
    const auto found = std::find_if(constants_.begin(), constants_.end(), [&](const double& other) {
      return bits_of(other) == bits_of(value);
    });
    const Index line = found - constants_.begin();
    if (found == constants_.end()) constants_.push_back(value);
    return {Space::kConstants, line * kLine<float>};
  }

  void emit(Index term, List<Instruction>& program) {
    const Term& own = terms_[term];
    if (is_product(term)) return;
    Instruction instruction = {own.op, 0, place_of(term), {}, own.activation};
    if (own.op != Op::kCopy && own.op != Op::kConcat) {
      instruction.width = terms_.width(own.operands[0]);
      for (Index index = 0; index < own.operands.count(); ++index)
        instruction.operands[index] = operand_for(own.operands[index]);
      return program.push_back(instruction);
    }
    instruction.op = Op::kCopy;
    for (const Index part : own.operands) {
      instruction.width = terms_.width(part);
      const Place from = (instruction.operands[0] = operand_for(part)).place;
      if (from.space != instruction.result.space || from.column != instruction.result.column)
        program.push_back(instruction);
      instruction.result.column += instruction.width;
    }
  }

  Operand operand_for(Index term) {
    return {place_of(term), terms_.root(term).is_uniform() ? 0 : -1};
  }

  const Layer& layer_;
  Terms terms_;
  const bool is_backward_;
  List<double>& constants_;
  List<Value> values_;   ///< For each term.
  List<Index> outputs_;  ///< Copies into given places.
  List<Index> kept_;
  List<Index> order_;  ///< Of all that are computed.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
