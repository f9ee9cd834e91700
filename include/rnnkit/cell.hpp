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
//   Status status = CustomCell::define(config, min_gru);  // Use config as a built-in one.
//
// A definition only records operations. It runs once for the first layer and, in a stack, once for
// the others. It allocates, and the calls that use the cell do not. cells.hpp has more examples,
// and docs/custom-cells.md the limits.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "rnnkit/api.hpp"
#include "rnnkit/detail/custom/recording.hpp"

#if RNNKIT_HAS_DEFINITIONS
#include "rnnkit/detail/custom/compile.hpp"
#endif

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
  Value slice(Index first, Index count) const& { return Value(*this).slice(first, count); }
  Value slice(Index first, Index count) &&;

  /// Cuts the row into parts of equal width.
  template <std::size_t Parts>
  std::array<Value, Parts> split() const {
    constexpr auto kParts = static_cast<Index>(Parts);
    if (result_ && width_ % kParts != 0) {
      result_->recording->refuse(detail::fail(
          Code::kInvalidArgument, "split cannot cut a width of %" PRId64 " into %zu equal parts",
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

  std::shared_ptr<const detail::Result> result_;
  Index width_ = 1;
  double constant_ = 0;
  bool is_constant_ = false;
};

namespace detail {

/// An operation takes its operands by value and gives them up here, so that a recording can tell
/// the temporaries of an expression from what a variable holds.
struct Recorder {
  using Values = std::vector<Value>;

  static Value value_of(Recording& recording, Index entry) {
    Value value;
    value.result_ = recording.result(entry);
    value.width_ = recording.width(entry);
    return value;
  }

  static Recording* recording_of(const Values& operands) {
    for (const Value& operand : operands) {
      if (operand.result_) return operand.result_->recording.get();
    }
    return nullptr;
  }

  /// A value's entry in a recording, or kNone if it is from another.
  static Index entry_of(const Value& value, const Recording* recording) {
    const Result* const result = value.result_.get();
    return result && result->recording.get() == recording ? result->entry : kNone;
  }

  static Values in_order(Values operands) {
    Recording* const recording = recording_of(operands);
    List<Index> temporaries;
    for (const Value& operand : operands) {
      const Index entry = entry_of(operand, recording);
      if (entry > 0 && operand.result_.use_count() == 1) temporaries.push_back(entry);
    }
    if (recording) recording->put_in_order(temporaries);
    return operands;
  }

  template <class... Operands>
  static Values take(Operands&... operands) {
    Values taken;
    (taken.emplace_back(std::move(operands)), ...);
    return in_order(std::move(taken));
  }

  /// Records a node in `recording`, or else in that of the operands. Without one, the result is
  /// refused where it is used.
  static Value record(Node node, const Values& operands, Recording* recording = nullptr) {
    if (!recording) recording = recording_of(operands);
    if (!recording) return {};
    for (const Value& operand : operands) {
      const Node constant = {Op::kConstant, {}, 1, {}, 0, {{}, operand.constant_}};
      node.operands.push_back(operand.is_constant_ ? recording->add(constant)
                                                   : entry_of(operand, recording));
    }
    return value_of(*recording, recording->add(node));
  }
};

template <class... Operands>
Value record(Op op, Operands&... operands) {
  return Recorder::record({op}, Recorder::take(operands...));
}

/// Records a reduction of the middle axis of a row that is [any, count, stride].
inline Value reduce(Op op, Value& operand, Index count, Index stride) {
  const Recorder::Values operands = Recorder::take(operand);
  const Index width = operands[0].width();
  Recording* const recording = Recorder::recording_of(operands);
  if (recording && (count < 1 || width % count != 0)) {
    recording->refuse(fail(kInvalid,
                           "%s cannot take %" PRId64 " values at a time from a width of %" PRId64,
                           traits_of(op).name, count, width));
  }
  return Recorder::record({op, {}, count < 1 ? 0 : width / count, {}, stride}, operands);
}

inline Value record_with(Op op, const Activation& arguments, Value& operand) {
  return Recorder::record({op, {}, 0, {}, 0, arguments}, Recorder::take(operand));
}

}  // namespace detail

inline Value Value::slice(Index first, Index count) && {
  return detail::Recorder::record({detail::Op::kSlice, {}, count, {}, first},
                                  detail::Recorder::take(*this));
}

/// What a definition declares its states, inputs and parameters with. A name has up to 48 letters,
/// digits, '_' and '.'. To ask for a name again gives the same thing again, and another width or
/// value is refused.
class CellBuilder {
 public:
  Index hidden_size() const { return hidden_size_; }

  /// The layer's input. Its width is I in the first layer, and that of a layer's output above it.
  Value x() const { return detail::Recorder::value_of(*recording_, 0); }

  /// The value that a state has before the step. The first state is h, which the layer puts out.
  Value state(const std::string& name, Index width) {
    return declare({detail::Op::kState, {}, width, name});
  }
  /// Gives a state its value after the step. Each needs this once.
  void update(Value state, Value next) {
    declare({detail::Op::kUpdate}, detail::Recorder::take(state, next));
  }

  /// One of Batch::side_inputs, with a row for each step or for each sequence. Where a call leaves
  /// it out, every value is `absent` if that is given, and otherwise 0.
  Value step_input(const std::string& name, Index width, double absent = kNotGiven) {
    return declare({detail::Op::kStepInput, {}, width, name, 0, {{}, absent}});
  }
  Value sequence_input(const std::string& name, Index width, double absent = kNotGiven) {
    return declare({detail::Op::kSequenceInput, {}, width, name, 0, {{}, absent}});
  }

  /// A parameter; with a width of 1, a scalar. init_params fills it with `initial`, if that is
  /// given.
  Value vector(const std::string& name, Index width, double initial = kNotGiven) {
    return declare({detail::Op::kVector, {}, width, name, 0, {{}, initial}});
  }

  /// W operand, for a parameter W of [rows, operand.width() / blocks]. With more than one block, W
  /// is block-diagonal: each part of its rows multiplies its own part of the operand.
  Value product(const std::string& name, Value operand, Index rows, Index blocks = 1) {
    return declare({detail::Op::kProduct, {}, rows, name, blocks}, detail::Recorder::take(operand));
  }

  /// For a binding: an operation by the name that a model file gives it, such as "add" or "state".
  /// The other arguments are its fields in such a file, where it has them. A product has one block
  /// by default. Constants, norms and "activate" have other fields, and need their own functions.
  Value apply(const std::string& operation, const std::vector<Value>& operands, Index width = 0,
              const std::string& name = {}, Index number = 0) {
    const detail::OpTraits* const traits = detail::find_op(operation);
    if (traits && traits->op == detail::Op::kProduct && number == 0) number = 1;
    if (traits) return declare({traits->op, {}, width, name, number}, operands);
    recording_->refuse(
        detail::fail(Code::kInvalidArgument, "there is no operation %s", operation.c_str()));
    return {};
  }

 private:
  friend class CustomCell;

  static constexpr double kNotGiven = std::numeric_limits<double>::quiet_NaN();

  CellBuilder(const detail::Graph& empty, Index hidden_size)
      : recording_(std::make_shared<detail::Recording>(empty)), hidden_size_(hidden_size) {}

  Value declare(detail::Node node, const std::vector<Value>& operands = {}) {
    return detail::Recorder::record(std::move(node), operands, recording_.get());
  }

  std::shared_ptr<detail::Recording> recording_;
  Index hidden_size_;
};

/// The compiler of custom cells. It holds nothing, and only a file that uses it has its code.
class CustomCell {
 public:
  /// Calls definition(CellBuilder&) for the sizes in `config`, which then holds the compiled cell.
  /// Its copies share that, and any number of threads may use it at once. A failure changes
  /// nothing.
  template <class Definition>
  static Status define(Config& config, Definition&& definition) {
    return compile(config, [&](detail::Graph& graph, Index /*layer*/) {
      CellBuilder builder(graph, config.hidden_size);
      definition(builder);
      builder.recording_->replay(graph);
    });
  }

 private:
  friend struct detail::CellAccess;

#ifdef RNNKIT_COMPILED
  static Status compile(Config& config, const std::function<void(detail::Graph&, Index)>& record);
#else
  template <class Record>
  static RNNKIT_INLINE Status compile(Config& config, const Record& record) {
    return detail::compile_cell(config, record);
  }
#endif
};

// ---- Operations --------------------------------------------------------------------------------

inline Value operator+(Value a, Value b) { return detail::record(detail::Op::kAdd, a, b); }
inline Value operator-(Value a, Value b) { return detail::record(detail::Op::kSubtract, a, b); }
inline Value operator*(Value a, Value b) { return detail::record(detail::Op::kMultiply, a, b); }
inline Value operator/(Value a, Value b) { return detail::record(detail::Op::kDivide, a, b); }
inline Value operator-(Value a) { return std::move(a) * -1; }

/// At a tie, each operand gets half of the gradient.
inline Value min(Value a, Value b) { return detail::record(detail::Op::kMin, a, b); }
inline Value max(Value a, Value b) { return detail::record(detail::Op::kMax, a, b); }
inline Value abs(Value a) {
  const Value taken = std::move(a);
  return max(taken, -taken);
}

/// What a comparison gives, for select().
class Condition {
 private:
  enum Kind { kAtMost, kBelow, kAtLeast, kAbove };

  Condition(Value left, Kind kind, Value right)
      : left_(std::move(left)), right_(std::move(right)), kind_(kind) {}

  friend Condition operator<=(Value a, Value b);
  friend Condition operator<(Value a, Value b);
  friend Condition operator>=(Value a, Value b);
  friend Condition operator>(Value a, Value b);
  friend Value select(Condition condition, Value yes, Value no);

  Value left_;
  Value right_;
  Kind kind_;
};

inline Condition operator<=(Value a, Value b) {
  return {std::move(a), Condition::kAtMost, std::move(b)};
}
inline Condition operator<(Value a, Value b) {
  return {std::move(a), Condition::kBelow, std::move(b)};
}
inline Condition operator>=(Value a, Value b) {
  return {std::move(a), Condition::kAtLeast, std::move(b)};
}
inline Condition operator>(Value a, Value b) {
  return {std::move(a), Condition::kAbove, std::move(b)};
}

/// condition ? yes : no. A comparison with NaN is false.
inline Value select(Condition condition, Value yes, Value no) {
  std::vector<Value> operands = detail::Recorder::take(condition.left_, condition.right_, yes, no);
  const Condition::Kind kind = condition.kind_;
  if (kind == Condition::kAtLeast || kind == Condition::kAbove) std::swap(operands[0], operands[1]);
  if (kind == Condition::kBelow || kind == Condition::kAbove) {
    operands[2] = detail::Recorder::record({detail::Op::kSelect},
                                           {operands[1], operands[0], operands[3], operands[2]});
  }
  return detail::Recorder::record({detail::Op::kSelect}, operands);
}

inline Value exp(Value a) { return detail::record(detail::Op::kExp, a); }
inline Value log(Value a) { return detail::record(detail::Op::kLog, a); }
inline Value sqrt(Value a) { return detail::record(detail::Op::kSqrt, a); }
inline Value sigmoid(Value a) { return detail::record(detail::Op::kSigmoid, a); }
inline Value tanh(Value a) { return detail::record(detail::Op::kTanh, a); }
inline Value sin(Value a) { return detail::record(detail::Op::kSin, a); }
inline Value cos(Value a) { return detail::record(detail::Op::kCos, a); }
inline Value erf(Value a) { return detail::record(detail::Op::kErf, a); }
/// The exact form, with erf.
inline Value gelu(Value a) {
  const Value taken = std::move(a);
  return taken * (erf(taken * 0.7071067811865476) * 0.5 + 0.5);
}
inline Value relu(Value a) {
  const Value taken = std::move(a);
  return select(taken <= 0, 0, taken);
}

/// Applies any of ONNX's activations: activate(a, {ActivationKind::kElu}).
inline Value activate(Value a, const Activation& activation) {
  return detail::record_with(detail::Op::kActivation, activation, a);
}
inline Value softplus(Value a) { return activate(std::move(a), {ActivationKind::kSoftplus}); }

inline Value concat(std::vector<Value> parts) {
  return detail::Recorder::record({detail::Op::kConcat},
                                  detail::Recorder::in_order(std::move(parts)));
}
template <class... Rest>
Value concat(Value first, Value second, Rest... rest) {
  return detail::record(detail::Op::kConcat, first, second, rest...);
}

/// The sum of a row's values. Its width is 1.
inline Value sum(Value a) { return detail::record(detail::Op::kSum, a); }

// A row may stand for a small matrix, row after row. These add or remove the middle axis of a row
// that is [any, count, stride]. So by default they repeat each value, and reduce each `count`
// neighbours.

inline Value repeat(Value a, Index count, Index stride = 1) {
  const Index width = std::clamp<Index>(count, 0, detail::kMaxWidth + 1) * a.width();
  return detail::Recorder::record({detail::Op::kRepeat, {}, width, {}, stride},
                                  detail::Recorder::take(a));
}
/// The whole row, `count` times over.
inline Value tile(Value a, Index count) {
  const Index width = a.width();
  return repeat(std::move(a), count, width);
}
inline Value reduce_sum(Value a, Index count, Index stride = 1) {
  return detail::reduce(detail::Op::kReduceSum, a, count, stride);
}
inline Value reduce_mean(Value a, Index count, Index stride = 1) {
  return reduce_sum(std::move(a), count, stride) / static_cast<double>(count);
}
/// Equal values share the gradient.
inline Value reduce_max(Value a, Index count, Index stride = 1) {
  return detail::reduce(detail::Op::kReduceMax, a, count, stride);
}
inline Value reduce_min(Value a, Index count, Index stride = 1) {
  return -reduce_max(-std::move(a), count, stride);
}
/// Of a row that is a matrix with so many columns.
inline Value transpose(Value a, Index columns) {
  return detail::Recorder::record({detail::Op::kTranspose, {}, 0, {}, columns},
                                  detail::Recorder::take(a));
}

/// (a - mean) / sqrt(variance + epsilon), over the row. Any gain and bias are yours to apply.
inline Value layer_norm(Value a, double epsilon = 1e-5) {
  return detail::record_with(detail::Op::kLayerNorm, {{}, epsilon}, a);
}
/// a / sqrt(mean of the squares + epsilon)
inline Value rms_norm(Value a, double epsilon = 1e-5) {
  return detail::record_with(detail::Op::kRmsNorm, {{}, epsilon}, a);
}

/// The same values, through which no gradient passes. On a mask it saves time and memory.
inline Value detach(Value a) { return detail::record(detail::Op::kDetach, a); }

}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
