// A cell of your own. Write its forward equations, and the library derives the backward pass:
//
//   void min_gru(CellBuilder& cell) {
//     const Index units = cell.hidden_size();
//     const Value h = cell.state("h", units);
//     const Value wx = cell.product("w", cell.x(), 2 * units);
//     const auto [z, n] = (wx + cell.vector("b", 2 * units)).split<2>();
//     cell.update(h, (1 - sigmoid(z)) * h + sigmoid(z) * n);
//   }
//
//   Config config{Cell::kCustom, 32, 128};
//   CustomCell cell;
//   Status status = cell.define(config, min_gru);  // config now goes wherever a built-in one does.
//
// A definition only records operations. It runs once for the first layer and, in a stack, once for
// the others. It allocates, and the calls that use the cell do not. cells.hpp has more examples,
// and docs/custom-cells.md the limits.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <array>
#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "rnnkit/api.hpp"
#include "rnnkit/detail/custom/compile.hpp"

namespace rnnkit {

namespace detail {
struct CellAccess;
struct Recorder;
}  // namespace detail

/// A row of values, of which there is one for each step of each sequence. Operations work value by
/// value on rows of one width; a number, or a row of width 1, stands for a row of any. A Value is
/// of use only during the run of the definition that made it.
class Value {
 public:
  Value() = default;
  Value(double constant) : constant_(constant), is_constant_(true) {}

  Index width() const { return width_; }
  Value slice(Index first, Index count) const;

  /// Into parts of equal width.
  template <std::size_t Parts>
  std::array<Value, Parts> split() const {
    constexpr auto kParts = static_cast<Index>(Parts);
    if (graph_ && width_ % kParts != 0) {
      graph_->refuse(detail::fail(Code::kInvalidArgument,
                                  "split cannot cut a width of %" PRId64 " into %zu equal parts",
                                  width_, Parts));
    }
    std::array<Value, Parts> parts;
    Index first = 0;
    for (Value& part : parts)
      part = slice(std::exchange(first, first + width_ / kParts), width_ / kParts);
    return parts;
  }

 private:
  friend struct detail::Recorder;

  detail::Graph* graph_ = nullptr;
  Index node_ = detail::kNone;
  Index width_ = 1;
  double constant_ = 0;
  bool is_constant_ = false;
};

namespace detail {

struct Recorder {
  static Value value_of(Graph& graph, Index node) {
    Value value;
    value.graph_ = &graph;
    value.node_ = node;
    if (node != kNone) value.width_ = graph.nodes()[node].width;
    return value;
  }

  /// In `graph`, or else in that of the operands. Without one, the result is refused where it is
  /// used.
  static Value record(Node node, const std::vector<Value>& operands, Graph* graph = nullptr) {
    for (const Value& operand : operands) graph = graph ? graph : operand.graph_;
    if (!graph) return {};
    for (const Value& operand : operands) {
      const Node constant = {Op::kConstant, {}, 1, {}, 0, {{}, operand.constant_}};
      node.operands.push_back(operand.is_constant_      ? graph->add(constant)
                              : operand.graph_ == graph ? operand.node_
                                                        : kNone);
    }
    return value_of(*graph, graph->add(std::move(node)));
  }

  static Value record(Op op, const std::vector<Value>& operands,
                      const Activation& activation = {}) {
    return record({op, {}, 0, {}, 0, activation}, operands);
  }
};

}  // namespace detail

inline Value Value::slice(Index first, Index count) const {
  return detail::Recorder::record({detail::Op::kSlice, {}, count, {}, first}, {*this});
}

/// What a definition declares its states, inputs and parameters with. A name has up to 48 letters,
/// digits, '_' and '.'. To ask for a name again gives the same thing again.
class CellBuilder {
 public:
  Index hidden_size() const { return hidden_size_; }

  /// The layer's input. Its width is I in the first layer, and that of a layer's output above it.
  Value x() const { return detail::Recorder::value_of(graph_, 0); }

  /// The value that a state has before the step. The first state is h, which the layer puts out.
  Value state(const std::string& name, Index width) {
    return declare({detail::Op::kState, {}, width, name});
  }
  /// Gives a state its value after the step. Each needs this once.
  void update(Value state, Value next) { declare({detail::Op::kUpdate}, {state, next}); }

  /// One of Batch::side_inputs, with a row for each step or for each sequence.
  Value step_input(const std::string& name, Index width) {
    return declare({detail::Op::kStepInput, {}, width, name});
  }
  Value sequence_input(const std::string& name, Index width) {
    return declare({detail::Op::kSequenceInput, {}, width, name});
  }

  /// A parameter; with a width of 1, a scalar. init_params fills it with `initial`, if that is
  /// given.
  Value vector(const std::string& name, Index width,
               double initial = std::numeric_limits<double>::quiet_NaN()) {
    return declare({detail::Op::kVector, {}, width, name, 0, {{}, initial}});
  }

  /// W operand, for a parameter W of [rows, operand.width() / blocks]. With more than one block, W
  /// is block-diagonal: each part of its rows multiplies its own part of the operand.
  Value product(const std::string& name, Value operand, Index rows, Index blocks = 1) {
    return declare({detail::Op::kProduct, {}, rows, name, blocks}, {operand});
  }

 private:
  friend class CustomCell;

  CellBuilder(detail::Graph& graph, Index hidden_size) : graph_(graph), hidden_size_(hidden_size) {}

  Value declare(detail::Node node, const std::vector<Value>& operands = {}) {
    return detail::Recorder::record(std::move(node), operands, &graph_);
  }

  detail::Graph& graph_;
  Index hidden_size_;
};

/// A compiled definition. Copies share it, and any number of threads may use it at once.
class CustomCell {
 public:
  /// Calls definition(CellBuilder&) for the sizes in `config`, and points `config` at the result.
  /// That lives as long as this object, a copy of it or a Stream has it. A failure changes neither.
  template <class Definition>
  Status define(Config& config, Definition&& definition) {
    const auto record = [&](detail::Graph& graph, Index /*layer*/) {
      CellBuilder builder(graph, config.hidden_size);
      definition(builder);
    };
    return compile(config, record);
  }

 private:
  friend struct detail::CellAccess;

  template <class Record>
  RNNKIT_INLINE Status compile(Config& config, const Record& record) {
    RNNKIT_RETURN_IF_ERROR(detail::compile_cell(config, record, compiled_));
    config.cell = Cell::kCustom;
    config.custom_cell = compiled_.get();
    return {};
  }

  std::shared_ptr<const detail::CompiledCell> compiled_;
};

// ---- Operations --------------------------------------------------------------------------------

// clang-format off
inline Value operator+(Value a, Value b) { return detail::Recorder::record(detail::Op::kAdd, {a, b}); }
inline Value operator-(Value a, Value b) { return detail::Recorder::record(detail::Op::kSubtract, {a, b}); }
inline Value operator*(Value a, Value b) { return detail::Recorder::record(detail::Op::kMultiply, {a, b}); }
inline Value operator/(Value a, Value b) { return detail::Recorder::record(detail::Op::kDivide, {a, b}); }
inline Value operator-(Value a) { return a * -1; }
// clang-format on

/// At a tie, each operand gets half of the gradient.
inline Value min(Value a, Value b) { return detail::Recorder::record(detail::Op::kMin, {a, b}); }
inline Value max(Value a, Value b) { return detail::Recorder::record(detail::Op::kMax, {a, b}); }
inline Value abs(Value a) { return max(a, -a); }

/// What a comparison gives, for select().
class Condition {
 private:
  Condition(Value low, Value high, bool is_strict)
      : low_(low), high_(high), is_strict_(is_strict) {}

  friend Condition operator<=(Value a, Value b);
  friend Condition operator<(Value a, Value b);
  friend Value select(const Condition& condition, Value yes, Value no);

  Value low_;
  Value high_;
  bool is_strict_;
};

inline Condition operator<=(Value a, Value b) { return {a, b, false}; }
inline Condition operator<(Value a, Value b) { return {a, b, true}; }
inline Condition operator>=(Value a, Value b) { return b <= a; }
inline Condition operator>(Value a, Value b) { return b < a; }

/// condition ? yes : no. A comparison with NaN is false.
inline Value select(const Condition& condition, Value yes, Value no) {
  if (condition.is_strict_) yes = select(condition.high_ <= condition.low_, no, yes);
  return detail::Recorder::record(detail::Op::kSelect, {condition.low_, condition.high_, yes, no});
}

inline Value exp(Value a) { return detail::Recorder::record(detail::Op::kExp, {a}); }
inline Value log(Value a) { return detail::Recorder::record(detail::Op::kLog, {a}); }
inline Value sqrt(Value a) { return detail::Recorder::record(detail::Op::kSqrt, {a}); }
inline Value sigmoid(Value a) { return detail::Recorder::record(detail::Op::kSigmoid, {a}); }
inline Value tanh(Value a) { return detail::Recorder::record(detail::Op::kTanh, {a}); }
inline Value relu(Value a) { return select(a <= 0, 0, a); }

/// Any of ONNX's: activate(a, {ActivationKind::kElu}).
inline Value activate(Value a, const Activation& activation) {
  return detail::Recorder::record(detail::Op::kActivation, {a}, activation);
}
inline Value softplus(Value a) { return activate(a, {ActivationKind::kSoftplus}); }

inline Value concat(const std::vector<Value>& parts) {
  return detail::Recorder::record(detail::Op::kConcat, parts);
}
template <class... Rest>
Value concat(Value first, Value second, Rest... rest) {
  return concat({first, second, rest...});
}

/// Of a row's values. Its width is 1.
inline Value sum(Value a) { return detail::Recorder::record(detail::Op::kSum, {a}); }

/// (a - mean) / sqrt(variance + epsilon), over the row. Any gain and bias are yours to apply.
inline Value layer_norm(Value a, double epsilon = 1e-5) {
  return detail::Recorder::record(detail::Op::kLayerNorm, {a}, {{}, epsilon});
}
/// a / sqrt(mean of the squares + epsilon)
inline Value rms_norm(Value a, double epsilon = 1e-5) {
  return detail::Recorder::record(detail::Op::kRmsNorm, {a}, {{}, epsilon});
}

/// The same values, through which no gradient passes. On a mask it saves time and memory.
inline Value detach(Value a) { return detail::Recorder::record(detail::Op::kDetach, {a}); }

}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
