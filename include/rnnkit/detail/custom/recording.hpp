// What a definition asks for, put in an order that no compiler changes.
//
// Parameters, states and side inputs are numbered as they are declared. But in a + b, GCC evaluates
// b first and Clang a. So an operation moves whatever was recorded to make each of its operands
// into the order of the operands. What a variable still holds came from an earlier statement, and
// stays.
#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "rnnkit/detail/custom/graph.hpp"

namespace rnnkit::detail {

class Recording;

/// One recorded result. Every copy of a Value shares it, which shows whether any is left.
struct Result {
  std::shared_ptr<Recording> recording;
  Index entry;  ///< kNone after a mistake.
};

class Recording : public std::enable_shared_from_this<Recording> {
 public:
  /// A recording starts with the entry of x.
  explicit Recording(const Graph& empty) : checked_(empty), entries_(1), order_{0} {}

  Index width(Index entry) const {
    return entry == kNone ? 1 : checked_.nodes()[entries_[entry].checked].width;
  }
  void refuse(const Status& mistake) { checked_.refuse(mistake); }

  /// Adds a node whose operands are entries, and returns its entry.
  Index add(const Node& node) {
    Node in_graph = node;
    for (Index& operand : in_graph.operands)
      operand = operand == kNone ? kNone : entries_[operand].checked;
    const Index checked = checked_.add(std::move(in_graph));
    if (checked == kNone) return kNone;
    order_.push_back(entries_.count());
    entries_.push_back({node, checked, entries_.count(), {}});
    return order_.back();
  }

  std::shared_ptr<const Result> result(Index entry) {
    auto held = std::make_shared<const Result>(Result{shared_from_this(), entry});
    if (entry != kNone) entries_[entry].result = held;
    return held;
  }

  /// Takes the operands of one operation that no variable holds, from left to right.
  void put_in_order(const List<Index>& temporaries) {
    List<Index> ends;  // Of the run of entries that made each.
    for (const Index entry : temporaries) ends.push_back(entries_[entry].position + 1);
    if (std::is_sorted(ends.begin(), ends.end())) return;
    const Index earliest = std::min_element(ends.begin(), ends.end()) - ends.begin();
    const Index start = start_of(temporaries[earliest]);
    *std::max_element(ends.begin(), ends.end()) = order_.count();

    List<Index> sorted;
    for (const Index end : ends) {
      Index begin = start;
      for (const Index other : ends) begin = other < end ? std::max(begin, other) : begin;
      sorted.insert(sorted.end(), order_.iterator_at(begin), order_.iterator_at(end));
    }
    for (Index position = start; position < order_.count(); ++position)
      entries_[order_[position] = sorted[position - start]].position = position;
  }

  /// Adds the entries, in order, to the empty graph that this started from.
  void replay(Graph& graph) const {
    graph.refuse(checked_.status());
    List<Index> nodes(entries_.size(), kNone);
    nodes[0] = 0;
    for (const Index entry : order_) replay(entry, graph, nodes);
  }

 private:
  struct Entry {
    Node node;
    Index checked;   ///< Its node in checked_.
    Index position;  ///< In order_.
    std::weak_ptr<const Result> result;
  };

  /// The first position of whatever was recorded only to make this entry.
  Index start_of(Index entry) const {
    Index start = entries_[entry].position;
    for (std::set<Index> left = {entry}; !left.empty();) {
      const Entry& last = entries_[left.extract(std::prev(left.end())).value()];
      start = std::min(start, last.position);
      for (const Index operand : last.node.operands) {
        if (operand > 0 && entries_[operand].result.expired()) left.insert(operand);
      }
    }
    return start;
  }

  /// An operand comes late only if one side of an expression left it for the other.
  Index replay(Index entry, Graph& graph, List<Index>& nodes) const {
    if (nodes[entry] != kNone || !graph.status().ok()) return nodes[entry];
    Node node = entries_[entry].node;
    for (Index& operand : node.operands) operand = replay(operand, graph, nodes);
    return nodes[entry] = graph.add(std::move(node));
  }

  Graph checked_;  ///< In the compiler's order, for the widths and the first mistake.
  List<Entry> entries_;
  List<Index> order_;
};

}  // namespace rnnkit::detail
