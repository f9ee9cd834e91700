// The operations of a custom cell, and the instructions that its functions are compiled to.
#pragma once

#include <cstdint>
#include <string_view>

#include "rnnkit/detail/cells/stage.hpp"

namespace rnnkit::detail {

/// Each operation: its enumerator, its name and its number of operands, or kNone for any.
///
/// A definition can ask only for one with a name, and since model files hold those, none changes.
/// The order matters: each group is a range, and those up to kSelect, but for kDivide, are cheap
/// enough to recompute.
/// The operands are a, b, c and d; g is a gradient, and y the result that it is the gradient of.
#define RNNKIT_OPS(OP)                                                                          \
  /* Element by element: */                                                                     \
  OP(kCopy, nullptr, 1)                                                                         \
  OP(kAdd, "add", 2)                                                                            \
  OP(kSubtract, "subtract", 2)                                                                  \
  OP(kMultiply, "multiply", 2)                                                                  \
  OP(kDivide, "divide", 2)                                                                      \
  OP(kMultiplyAdd, nullptr, 3) /* a b + c */                                                    \
  OP(kMin, "min", 2)                                                                            \
  OP(kMax, "max", 2)                                                                            \
  OP(kSelect, "select", 4) /* a <= b ? c : d */                                                 \
  OP(kExp, "exp", 1)                                                                            \
  OP(kLog, "log", 1)                                                                            \
  OP(kSqrt, "sqrt", 1)                                                                          \
  OP(kSigmoid, "sigmoid", 1)                                                                    \
  OP(kTanh, "tanh", 1)                                                                          \
  OP(kSin, "sin", 1)                                                                            \
  OP(kCos, "cos", 1)                                                                            \
  OP(kErf, "erf", 1)                                                                            \
  OP(kActivation, "activate", 1)                                                                \
  OP(kSigmoidGrad, nullptr, 2)    /* From g and y. */                                           \
  OP(kTanhGrad, nullptr, 2)       /* From g and y. */                                           \
  OP(kActivationGrad, nullptr, 2) /* From g and the argument. */                                \
  /* Over a row: */                                                                             \
  OP(kBroadcast, nullptr, 1) /* One value, to a line. */                                        \
  OP(kSum, "sum", 1)                                                                            \
  OP(kLayerNorm, "layer_norm", 1) /* The normalised row, and then the factor that scaled it. */ \
  OP(kRmsNorm, "rms_norm", 1)                                                                   \
  OP(kLayerNormGrad, nullptr, 2) /* From g and all of y. */                                     \
  OP(kRmsNormGrad, nullptr, 2)                                                                  \
  /* Along an Axis of a row: */                                                                 \
  OP(kRepeat, "repeat", 1)                                                                      \
  OP(kReduceSum, "reduce_sum", 1)                                                               \
  OP(kReduceMax, "reduce_max", 1)                                                               \
  OP(kTranspose, "transpose", 1)                                                                \
  /* These need no instruction: */                                                              \
  OP(kX, "x", 0)                                                                                \
  OP(kState, "state", 0)                                                                        \
  OP(kStepInput, "step_input", 0)                                                               \
  OP(kSequenceInput, "sequence_input", 0)                                                       \
  OP(kVector, "vector", 0)                                                                      \
  OP(kConstant, "constant", 0)                                                                  \
  OP(kPlace, nullptr, 0) /* What the driver, or the forward pass, has left in a Place. */       \
  OP(kSlice, "slice", 1)                                                                        \
  OP(kDetach, "detach", 1)                                                                      \
  OP(kConcat, "concat", kNone)                                                                  \
  OP(kProduct, "product", 1)                                                                    \
  OP(kUpdate, "update", 2) /* The new value b of the state a. */

#define RNNKIT_OP_ENUMERATOR(op, name, operands) op,
enum class Op : std::uint8_t { RNNKIT_OPS(RNNKIT_OP_ENUMERATOR) };

struct OpTraits {
  Op op;
  const char* name;
  Index operands;
};

#define RNNKIT_OP_TRAITS(op, name, operands) {Op::op, name, operands},
inline constexpr OpTraits kOps[] = {RNNKIT_OPS(RNNKIT_OP_TRAITS)};

RNNKIT_INLINE constexpr const OpTraits& traits_of(Op op) { return kOps[static_cast<int>(op)]; }

/// The operation of that name, or null.
RNNKIT_INLINE const OpTraits* find_op(std::string_view name) {
  for (const OpTraits& traits : kOps) {
    if (traits.name && name == traits.name) return &traits;
  }
  return nullptr;
}

RNNKIT_INLINE constexpr bool has_axis(Op op) { return Op::kRepeat <= op && op <= Op::kTranspose; }

/// The middle axis of a row that is [any, count, stride]. A transposed row is [count, stride].
struct Axis {
  Index count;
  Index stride;
};

struct Operand {
  Place place;
  Index mask;  ///< For an index into the row: 0 for a line of copies of one value, or else -1.
};

struct Instruction {
  Op op;
  Index width;  ///< Of the first operand.
  Place result;
  Operand operands[4];
  Activation activation;  ///< With its defaults filled in. A norm has its epsilon in alpha.
  Axis axis;

  /// The most values that it reads or writes in a row.
  RNNKIT_INLINE Index widest() const { return op == Op::kRepeat ? width * axis.count : width; }
};

/// One function of a custom cell.
struct Program {
  const Instruction* begin;
  const Instruction* end;
  Index scratch_width;
};

}  // namespace rnnkit::detail
