// What the forward pass leaves for backward, and what one half of backward leaves for the other.
#pragma once

#include <optional>

#include "rnnkit/detail/memory/strides.hpp"
#include "rnnkit/detail/rows/step_rows.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// All that backward needs to know of the steps of a span, for each lane of some layers.
template <class T>
struct Tape {
  Tape() = default;
  Tape(const Model& model, const Batch& batch, Index layers, Carver& carver) {
    const Index lanes = layers * model.directions;
    const Index rows = training_spans(batch).max_rows;
    const Index saved_width = model.saved_values * whole_panels<T>(model.hidden_size);
    saved = {batch, lanes, {rows, saved_width}, carver};
    inner = {batch, lanes, {rows, model.has_inner() ? model.hidden_size : 0}, carver};
    h = {batch, lanes, {rows, whole_panels<T>(model.output_size)}, carver};
  }

  StepRows<T> saved;  ///< The cell's values.
  StepRows<T> inner;  ///< The operand of a second stage.
  StepRows<T> h;      ///< Padded, since a cell that saves nothing else reads it in their place.
};

/// The state from which each lane starts each span, by slot.
template <class T>
class Checkpoints {
 public:
  Checkpoints(const Model& model, const Batch& batch, Carver& carver)
      : lanes_(model.lanes()), span_steps_(training_spans(batch).steps) {
    const Index spans = most_training_spans(batch);
    const bool needs_c = model.cell.has_c() && batch.checkpoint_interval > 0;
    h_ = carver.matrices<T>(spans * lanes_, batch.batch_size, model.output_size);
    c_ = carver.matrices<T>(needs_c ? spans * lanes_ : 0, batch.batch_size, model.hidden_size);
  }

  Matrix<T> h(Index lane, Range span) const { return h_[index(lane, span)]; }
  /// Absent unless steps are recomputed.
  Matrix<T> c(Index lane, Range span) const { return c_[index(lane, span)]; }

 private:
  Index index(Index lane, Range span) const { return span.begin / span_steps_ * lanes_ + lane; }

  Index lanes_;
  Index span_steps_;
  Matrices<T> h_;
  Matrices<T> c_;
};

/// Where the h of each layer but the last waits for the layer above.
enum class LowerH {
  kOnTape,       ///< If there is one, it has every h anyway.
  kInWorkspace,  ///< A span of it, for two layers at a time.
  /// With checkpoints, a span of a bidirectional layer reads from both ends of the layer below.
  /// That cannot be recomputed span by span, so all of it is kept.
  kInReserve,
};

inline LowerH home_of_lower_h(const Model& model, const Batch& batch, Pass pass) {
  if (!is_training(pass)) return LowerH::kInWorkspace;
  if (batch.checkpoint_interval == 0) return LowerH::kOnTape;
  if (model.directions == 2) return LowerH::kInReserve;
  return is_backward(pass) ? LowerH::kOnTape : LowerH::kInWorkspace;
}

template <class T>
struct ReserveLayout {
  ReserveLayout(const Model& model, const Batch& batch, Carver& carver)
      : checkpoints(model, batch, carver) {
    if (batch.checkpoint_interval == 0) tape.emplace(model, batch, model.layers, carver);
    if (home_of_lower_h(model, batch, Pass::kForwardTraining) == LowerH::kInReserve) {
      lower_h = {
          batch, model.lanes() - model.directions, {all_rows(batch), model.output_size}, carver};
    }
  }

  Checkpoints<T> checkpoints;
  std::optional<Tape<T>> tape;  ///< Or else backward recomputes one for each span.
  StepRows<T> lower_h;
};

/// For each lane, the deltas of all its live rows, as in one chunk.
template <class T>
struct DeltasLayout {
  DeltasLayout(const Model& model, const Batch& batch, Carver& carver)
      : lanes(carver.matrices<T>(model.lanes(), all_rows(batch),
                                 scratch_stride<T>(model.delta_width))) {}

  Matrices<T> lanes;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
