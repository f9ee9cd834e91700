// How a call's work is shared among tasks: by direction, then by sequences, then by units.
// No choice made here changes a result.
#pragma once

#include <algorithm>

#include "rnnkit/detail/kernels/panels.hpp"
#include "rnnkit/detail/model/model.hpp"
#include "rnnkit/detail/rows/schedule.hpp"
#include "rnnkit/detail/threads/team.hpp"
#include "rnnkit/runtime.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One part of every phase.
struct Slice {
  Index direction;  ///< Among those that run at once.
  Share of_lane;    ///< Among all the slices of that direction.
  Share of_rows;
  Share of_units;
  Range slots;
  Range units;    ///< Of H.
  Range outputs;  ///< Of P.

  /// Its part of the gates of a stage.
  Range units_of(const Stage& stage) const {
    return stage.weights == Param::kProjection ? outputs : units;
  }
};

template <class T>
class Partition {
 public:
  Partition(const Model& model, const Schedule& schedule, const Runtime& runtime) {
    if (runtime.executor) choose_parts(model, schedule.steps(), schedule.slots(), runtime);
    Slice* slice = slices_;
    for (Index direction = 0; direction < directions_; ++direction) {
      for (Index row_part = 0; row_part < row_parts_; ++row_part) {
        for (Index unit_part = 0; unit_part < unit_parts_; ++unit_part) {
          const Share of_rows = {row_part, row_parts_};
          const Share of_units = {unit_part, unit_parts_};
          *slice++ = {direction,
                      {row_part * unit_parts_ + unit_part, row_parts_ * unit_parts_},
                      of_rows,
                      of_units,
                      schedule.slots_of(of_rows),
                      of_units.of(model.hidden_size, kPanelWidth<T>),
                      of_units.of(model.output_size, kPanelWidth<T>)};
        }
      }
    }
  }

  TeamSize team_size() const { return {static_cast<int>(tasks_), static_cast<int>(slices_each_)}; }
  const Slice& operator[](int index) const { return slices_[index]; }

  /// How many run at once. Otherwise one follows the other, and has the caches to itself.
  Index directions() const { return directions_; }

  /// Whether each slice has whole sequences, and so can take step after step on its own.
  bool whole_rows() const { return unit_parts_ == 1; }

 private:
  /// Multiply-adds that take about as long as starting and joining spinning threads.
  static constexpr Index kDefaultGrain = Index{1} << 18;
  /// Waiting for the other slices of a step costs this much less than that.
  static constexpr Index kStepsPerGrain = 8;
  /// Cores differ in speed, by design or through their neighbours. So a task's part of a step is
  /// cut into up to this many slices, for another to take some,
  static constexpr Index kMaxSlicesEach = 4;
  /// if each still has this many grains of work.
  static constexpr Index kGrainsToSpare = 4;
  /// With fewer rows than this, a product is bound by reading the weights and takes no less time.
  static constexpr Index kRowsAtFullSpeed = 4;
  /// With this many, it does not matter which cache the weights come from.
  static constexpr Index kRowsThatHideL3 = 24;
  /// Recurrent weights up to this size stay in any recent core's L2 from step to step.
  static constexpr Index kResidentBytes = Index{384} << 10;

  void choose_parts(const Model& model, Index steps, Index sequences, const Runtime& runtime) {
    // In double, which cannot overflow.
    const auto affordable = [&](Index weights, Index repeats, Index rows, Index most) {
      const double work = static_cast<double>(weights) * static_cast<double>(repeats) *
                          static_cast<double>(std::max(rows, kRowsAtFullSpeed));
      const double parts =
          work / static_cast<double>(runtime.grain ? runtime.grain : kDefaultGrain);
      if (parts >= static_cast<double>(most)) return most;
      return std::max<Index>(static_cast<Index>(parts), 1);
    };
    // Narrow weights count for less: a step is bound by reading them, or multiplies them faster.
    const auto weights_of = [&](Index depth) {
      return model.gate_width * panel_lines(model.precision, depth);
    };
    const Index recurrent_weights = weights_of(model.output_size);
    const Index weights = recurrent_weights + weights_of(model.max_input_size());
    Index threads = affordable(weights, steps * model.lanes(), sequences, kMaxSlices);
    if (runtime.max_threads > 0) threads = std::min<Index>(threads, runtime.max_threads);
    if (threads == 1) return;
    threads = std::clamp<Index>(runtime.executor->concurrency(), 1, threads);

    if (model.directions == 2 && (threads % 2 == 0 || threads > 4 || sequences == 1)) {
      directions_ = std::min<Index>(threads, 2);
      threads /= directions_;
    }

    // Sharing out rows needs no waiting between steps, but every task reads all the weights. So
    // rows go first as far as they are cheap, units take up the rest, and rows what is still left.
    const bool resident = recurrent_weights * Index{sizeof(T)} <= kResidentBytes;
    const Index cheap_row_parts = sequences / (resident ? kRowsAtFullSpeed : kRowsThatHideL3);
    Index row_parts = std::clamp<Index>(cheap_row_parts, 1, threads);
    while (threads % row_parts != 0) --row_parts;
    const Index blocks = ceil_div(model.hidden_size, kPanelWidth<T>);
    unit_parts_ = affordable(weights, kStepsPerGrain, sequences / row_parts,
                             std::min(threads / row_parts, blocks));
    row_parts_ = std::clamp<Index>(sequences, 1, threads / unit_parts_);
    tasks_ = directions_ * row_parts_ * unit_parts_;

    if (tasks_ == 1) return;
    const Index most = std::min({kMaxSlicesEach, kMaxSlices / tasks_, blocks / unit_parts_});
    slices_each_ = affordable(recurrent_weights / (unit_parts_ * kGrainsToSpare), 1,
                              sequences / row_parts_, most);
    unit_parts_ *= slices_each_;
  }

  Index directions_ = 1;
  Index row_parts_ = 1;
  Index unit_parts_ = 1;
  Index tasks_ = 1;
  Index slices_each_ = 1;
  Slice slices_[kMaxSlices];
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
