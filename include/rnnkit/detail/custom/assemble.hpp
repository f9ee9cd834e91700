// From the expressions of one pass to its instructions: where each value lives, and in what order
// they are computed. A value that must end up somewhere is computed right there if that is safe.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>
#include <utility>

#include "rnnkit/detail/custom/expressions.hpp"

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
  Assembly(const Layer& layer, Exprs exprs, bool is_backward, List<double>& constants)
      : layer_(layer), exprs_(std::move(exprs)), is_backward_(is_backward), constants_(constants) {}

  /// Asks for an expression's values in a place, by the end of a stage's function.
  void put(Index expr, Place place, Index stage) {
    const Expr& root = exprs_.root(expr);
    // The old states are read before any is replaced.
    if (place.space == Space::kStates && root.is_in(Space::kStates)) expr = add_copy(expr, stage);
    // Only a step's functions see the saved rows.
    const Expr& source = exprs_.root(expr);
    if (place.space == Space::kSaved && !source.is_leaf() && source.op != Op::kProduct &&
        !layer_.is_input_stage(source.stage))
      stage = source.stage;
    const Index copy = add_copy(expr, stage);
    values_[copy].place = place;
    if (place.space == Space::kStates) values_[copy].order = INT64_MAX;
    outputs_.push_back(copy);
  }

  /// Asks for an expression's values anywhere in Space::kChunk. Returns the one that is there.
  Index keep_for_chunk(Index expr, Index stage) {
    if (exprs_.root(expr).is_leaf() || exprs_.root(expr).is_uniform()) expr = add_copy(expr, stage);
    kept_.push_back(expr);
    return expr;
  }

  /// Returns each stage's instructions.
  List<List<Instruction>> run(const Widths& widths) {
    find_lives();
    for (const Index copy : outputs_) compute_in_place(copy);
    for (Index expr = exprs_.count() - 1; expr >= 0; --expr) {
      if (values_[expr].is_live && exprs_[expr].op == Op::kConcat) adopt_parts(expr);
    }
    allocate_all(widths);
    List<List<Instruction>> programs(layer_.stages.size());
    for (const Index expr : order_) emit(expr, programs[exprs_[expr].stage]);
    return programs;
  }

  /// Where an expression's values are, after run().
  Place place_of(Index expr) {
    const auto [root, offset] = exprs_.root_of(expr);
    if (exprs_[root].op == Op::kConstant) return constant(exprs_[root].activation.alpha);
    const Value& value = values_[root];
    Place place = exprs_[root].is_leaf() ? exprs_[root].place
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
    /// The value is computed in a part of this expression's place, from `offset` on.
    Index owner = kNone;
    Index offset = 0;
    Range positions = {};  ///< In order_: from its first write to past its last read.
  };

  void add_values() {
    while (values_.count() < exprs_.count()) values_.push_back({2 * values_.count()});
  }

  /// Adds a copy, which runs as soon as it can and so frees its source.
  Index add_copy(Index expr, Index stage) {
    exprs_.stage = stage;
    const Index copy = exprs_.add(Op::kCopy, {expr});
    add_values();
    values_[copy].order = values_[expr].order + 1;
    return copy;
  }

  Index root_of(Index expr) const { return exprs_.root_of(expr).expr; }
  bool is_product(Index expr) const { return exprs_[expr].op == Op::kProduct; }

  void find_lives() {
    add_values();
    for (const Index expr : outputs_) values_[expr].is_live = true;
    for (const Index expr : kept_) {
      values_[root_of(expr)].is_live = true;
      values_[root_of(expr)].life = kChunk;
    }
    for (Index expr = exprs_.count() - 1; expr >= 0; --expr) {
      const Expr& own = exprs_[expr];
      Value& value = values_[expr];
      value.is_live |= is_product(expr);
      if (!value.is_live || own.is_leaf()) continue;
      if (is_product(expr)) value.life = std::max(value.life, kStep);
      if (value.life == kStep && layer_.is_input_stage(own.stage)) value.life = kChunk;
      order_.push_back(expr);
      for (const Index operand : own.operands) {
        const Index stage = exprs_.root(operand).stage;
        Value& read = values_[root_of(operand)];
        read.is_live = true;
        if (stage != own.stage || is_product(expr)) read.life = std::max(read.life, kStep);
        if (layer_.is_input_stage(stage) != layer_.is_input_stage(own.stage)) read.life = kChunk;
      }
    }

    const auto key = [&](Index expr) {
      const Index stage = exprs_[expr].stage;
      return std::tuple(is_backward_ ? -stage : stage, is_product(expr) == is_backward_,
                        values_[expr].order, expr);
    };
    std::sort(order_.begin(), order_.end(), [&](Index a, Index b) { return key(a) < key(b); });
    for (Index position = 0; position < order_.count(); ++position) {
      values_[order_[position]].positions = {position, position + 1};
      for (const Index operand : exprs_[order_[position]].operands)
        values_[root_of(operand)].positions.end = position + 1;
    }
  }

  /// Whether an expression can be computed in another's place, which keeps values for so long.
  bool can_move(Index expr, Life life) const {
    const Expr& own = exprs_[expr];
    const Value& value = values_[expr];
    // A GEMM writes whole lines.
    return !own.is_view() && !own.is_leaf() && !own.is_uniform() && value.owner == kNone &&
           value.place.space == Space::kAbsent && value.life <= life &&
           (!is_product(expr) || own.width % kLine<float> == 0);
  }

  void compute_in_place(Index copy) {
    const Index expr = exprs_[copy].operands[0];
    const Place place = values_[copy].place;
    const Life life = place.space == Space::kH ? kChunk : kFunction;
    if (place.space == Space::kSaved || !can_move(expr, life)) return;
    if (place.space == Space::kStates) {
      // These write some values before they have read others.
      if (exprs_[expr].op == Op::kConcat || has_axis(exprs_[expr].op)) return;
      for (Index old = 0; old < exprs_.count(); ++old) {
        if (exprs_[old].is_in(Space::kStates) && exprs_[old].place.column == place.column &&
            values_[old].positions.end > values_[expr].positions.begin + 1)
          return;
      }
    }
    values_[expr].place = place;
    values_[expr].life = life;
  }

  void adopt_parts(Index concat) {
    Index offset = 0;
    for (const Index part : exprs_[concat].operands) {
      if (can_move(part, values_[concat].life)) {
        values_[part].owner = concat;
        values_[part].offset = offset;
        values_[part].life = values_[concat].life;
      }
      offset += exprs_.width(part);
    }
  }

  /// Scratch that is free again is used again, so that a block of rows stays in L1.
  void allocate_all(const Widths& widths) {
    for (const Index expr : order_) {
      if (values_[expr].owner == kNone) continue;
      Range& whole = values_[values_[expr].owner].positions;
      const Range part = values_[expr].positions;
      whole = {std::min(whole.begin, part.begin), std::max(whole.end, part.end)};
    }
    List<Index> owners = order_;
    std::stable_sort(owners.begin(), owners.end(), [&](Index a, Index b) {
      return values_[a].positions.begin < values_[b].positions.begin;
    });
    std::map<Index, std::pair<Index, Index>> taken;  // From a column to its end, and until when.
    for (const Index expr : owners) {
      Value& value = values_[expr];
      if (value.owner != kNone || value.place.space != Space::kAbsent) continue;
      const Index width =
          exprs_[expr].is_uniform() ? kLine<float> : whole_lines<float>(exprs_.width(expr));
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

  void emit(Index expr, List<Instruction>& program) {
    const Expr& own = exprs_[expr];
    if (is_product(expr)) return;
    Instruction instruction = {own.op, 0, place_of(expr), {}, own.activation, own.axis};
    if (own.op != Op::kCopy && own.op != Op::kConcat) {
      instruction.width = exprs_.width(own.operands[0]);
      for (Index index = 0; index < own.operands.count(); ++index)
        instruction.operands[index] = operand_for(own.operands[index]);
      return program.push_back(instruction);
    }
    instruction.op = Op::kCopy;
    for (const Index part : own.operands) {
      instruction.width = exprs_.width(part);
      const Place from = (instruction.operands[0] = operand_for(part)).place;
      if (from.space != instruction.result.space || from.column != instruction.result.column)
        program.push_back(instruction);
      instruction.result.column += instruction.width;
    }
  }

  Operand operand_for(Index expr) {
    return {place_of(expr), exprs_.root(expr).is_uniform() ? 0 : -1};
  }

  const Layer& layer_;
  Exprs exprs_;
  const bool is_backward_;
  List<double>& constants_;
  List<Value> values_;   ///< For each expression.
  List<Index> outputs_;  ///< Copies into given places.
  List<Index> kept_;
  List<Index> order_;  ///< Of all that are computed.
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
